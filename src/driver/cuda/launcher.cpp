// Programs on an NVIDIA GPU. They use the default stream, for which no stream of the heap's waits.
#include "driver/launcher.hpp"

#include <algorithm>
#include <array>
#include <lanemalloc/heap.hpp>
#include <string>

#include "driver/cuda/api.hpp"
#include "driver/cuda/binding.hpp"

namespace lanemalloc::detail {
namespace {

using cuda::api;

class cuda_code final : public loaded_code {
 public:
  // The machine code may be for an earlier GPU, or from a toolkit that is newer than the driver.
  cuda_code(const cuda::binding& context, const program_code& code) : context_(&context) {
    cuda::result loaded = cuda::error_not_found;
    if (!code.native.empty())
      loaded = context.call(&api::module_load, &module_, code.native.data());
    std::array<char, 400> log{};
    if (loaded != cuda::success && !code.portable.empty()) {
      std::array options{cuda::jit_max_registers, cuda::jit_error_log, cuda::jit_error_log_bytes};
      std::array<void*, 3> values{reinterpret_cast<void*>(std::size_t{program_registers}),
                                  log.data(), reinterpret_cast<void*>(log.size() - 1)};
      loaded = context.call(&api::module_load_with, &module_, code.portable.c_str(), options.size(),
                            options.data(), values.data());
    }
    if (loaded == cuda::success) return;
    std::ranges::replace(log, '\n', '\0');
    throw error(std::string("lanemalloc: the driver cannot load the kernels (") +
                cuda::error_name(loaded) + (log[0] == '\0' ? "" : ": ") + log.data() +
                "); lanemalloc info gives this GPU's --arch");
  }

  // This fails if the process is exiting and CUDA has gone first.
  ~cuda_code() override { context_->call(&api::module_unload, module_); }

  std::optional<device_address> find_variable(const char* name) override {
    cuda::address address = 0;
    const cuda::result found =
        context_->call(&api::module_get_global, &address, nullptr, module_, name);
    if (found == cuda::error_not_found) return std::nullopt;
    cuda::check(found, "cuModuleGetGlobal");
    return address;
  }

  void launch(const std::string& kernel, const grid_shape& grid, unsigned shared_bytes,
              void** arguments) override {
    cuda::function function = nullptr;
    cuda::check(context_->call(&api::module_get_function, &function, module_, kernel.c_str()),
                "cuModuleGetFunction");
    // A kernel gets more than 48 KiB only by asking.
    if (constexpr int most_dynamic_shared_bytes = 8; shared_bytes > 48 << 10) {
      const cuda::binding::scope inside(*context_);
      cuda::check(cuda::call_by_name("cuFuncSetAttribute", function, most_dynamic_shared_bytes,
                                     static_cast<int>(shared_bytes)),
                  "cuFuncSetAttribute");
    }
    const auto [x, y, z] = grid.blocks;
    cuda::check(context_->call(&api::launch, function, x, y, z, grid.threads[0], grid.threads[1],
                               grid.threads[2], shared_bytes, nullptr, arguments, nullptr),
                ("launching " + kernel).c_str());
  }

 private:
  const cuda::binding* context_;
  cuda::module_handle module_ = nullptr;
};

class cuda_launcher final : public launcher {
 public:
  explicit cuda_launcher(int device) : device_(device), context_(cuda::start(device), device) {
    first_thread_.require();
  }

  [[nodiscard]] int device() const noexcept override { return device_; }

  void set_stack(std::size_t bytes) override {
    const cuda::result set = context_.call(&api::context_set_limit, cuda::limit_stack_size, bytes);
    if (set == cuda::success) return;
    throw error("lanemalloc: the GPU cannot give each thread a stack of " + std::to_string(bytes) +
                " bytes (" + cuda::error_name(set) + "); try a smaller --stack");
  }

  std::unique_ptr<loaded_code> load(const program_code& code) override {
    return std::make_unique<cuda_code>(context_, code);
  }

  launch_state poll() override {
    const cuda::result state = context_.call(&api::stream_query, nullptr);
    const bool is_running = state == cuda::error_not_ready;
    return {.is_running = is_running, .fault = is_running ? "" : fault_of(state)};
  }

  std::string finish() override {
    return fault_of(context_.call(&api::stream_synchronize, nullptr));
  }

 private:
  static const char* fault_of(cuda::result state) {
    const bool is_sound = state == cuda::success || state == cuda::error_deinitialized;
    return is_sound ? "" : cuda::error_name(state);
  }

  int device_;
  cuda::binding context_;
  // A fault keeps threads from entering the context. One that is inside learns what the fault was.
  cuda::binding::scope first_thread_{context_};
};

}  // namespace

std::unique_ptr<launcher> open_cuda_launcher(int device) {
  return std::make_unique<cuda_launcher>(device);
}

}  // namespace lanemalloc::detail
