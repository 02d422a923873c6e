// Programs on an NVIDIA GPU.
#include "driver/launcher.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <lanemalloc/heap.hpp>
#include <string>

#include "driver/cuda/api.hpp"
#include "driver/cuda/binding.hpp"

namespace lanemalloc::detail {
namespace {

constexpr int first_gpu = 0;

// Such as 90.
int architecture_number(const cuda::api& cu) {
  const auto attribute = [&](int which) {
    int value = 0;
    cu.check(cu.device_get_attribute(&value, which, first_gpu), "cuDeviceGetAttribute");
    return value;
  };
  return (10 * attribute(cuda::attribute_architecture_major)) +
         attribute(cuda::attribute_architecture_minor);
}

// PTX runs on later GPUs too, but with the suffix `a` on no other, and with `f` only in its family.
void require_fit(const std::string& architecture, int present) {
  const long wanted =
      architecture.starts_with("sm_") ? std::strtol(&architecture[3], nullptr, 10) : 0;
  if (wanted != 0 && wanted <= present && (!architecture.ends_with('a') || wanted == present) &&
      (!architecture.ends_with('f') || wanted / 10 == present / 10)) {
    return;
  }
  const std::string name = "sm_" + std::to_string(present);
  throw error("lanemalloc: the image is for " + architecture + ", but the GPU is " + name +
              "; build it with --arch " + name);
}

class cuda_launcher final : public launcher {
 public:
  cuda_launcher(const program_code& code, std::size_t stack_bytes)
      : driver_(open_cuda_driver(first_gpu)),
        cu_(cuda::open_library().functions),
        context_(cu_, first_gpu),
        inside_(context_) {
    require_fit(code.architecture, architecture_number(cu_));
    inside_.require();
    if (const cuda::result set = cu_.context_set_limit(cuda::limit_stack_size, stack_bytes);
        set != cuda::success) {
      throw error("lanemalloc: the GPU cannot give each thread a stack of " +
                  std::to_string(stack_bytes) + " bytes (" + cu_.error_name(set) +
                  "); try a smaller --stack");
    }
    load(code);
  }

  ~cuda_launcher() override { cu_.module_unload(module_); }

  [[nodiscard]] int device() const noexcept override { return first_gpu; }

  // On the default stream, for which no driver's stream waits.
  void start(const char* entry, const grid_shape& grid, device_address data,
             unsigned step) override {
    cuda::function kernel = nullptr;
    cu_.check(cu_.module_get_function(&kernel, module_, entry), "cuModuleGetFunction");
    std::array<void*, 2> arguments{&data, &step};
    cu_.check(cu_.launch(kernel, grid.blocks[0], grid.blocks[1], grid.blocks[2], grid.threads[0],
                         grid.threads[1], grid.threads[2], 0, nullptr, arguments.data(), nullptr),
              "cuLaunchKernel");
  }

  launch_state poll() override {
    const cuda::result state = cu_.stream_query(nullptr);
    if (state == cuda::success || state == cuda::error_not_ready) {
      return {.is_running = state != cuda::success, .fault = {}};
    }
    return {.is_running = false, .fault = cu_.error_name(state)};
  }

 private:
  // The machine code may be for an earlier GPU, or from a toolkit that is newer than the driver.
  void load(const program_code& code) {
    if (!code.native.empty() && cu_.module_load(&module_, code.native.data()) == cuda::success) {
      return;
    }
    std::array<char, 400> log{};
    std::array options{cuda::jit_max_registers, cuda::jit_error_log, cuda::jit_error_log_bytes};
    std::array<void*, 3> values{reinterpret_cast<void*>(std::size_t{program_registers}), log.data(),
                                reinterpret_cast<void*>(log.size() - 1)};
    const cuda::result loaded = cu_.module_load_with(&module_, code.portable.c_str(),
                                                     options.size(), options.data(), values.data());
    if (loaded == cuda::success) return;
    std::ranges::replace(log, '\n', '\0');
    throw error(std::string("lanemalloc: the driver cannot load the image: ") +
                cu_.error_name(loaded) + (log[0] == '\0' ? "" : ": ") + log.data());
  }

  std::unique_ptr<driver> driver_;  // only to start CUDA, or say why not
  const cuda::api& cu_;
  cuda::binding context_;
  cuda::binding::scope inside_;  // throughout, since a fault could keep the thread from entering
  cuda::module_handle module_ = nullptr;
};

}  // namespace

std::unique_ptr<launcher> open_cuda_launcher(const program_code& code, std::size_t stack_bytes) {
  return std::make_unique<cuda_launcher>(code, stack_bytes);
}

std::string cuda_architecture() {
  const std::unique_ptr<driver> started = open_cuda_driver(first_gpu);
  return "sm_" + std::to_string(architecture_number(cuda::open_library().functions));
}

}  // namespace lanemalloc::detail
