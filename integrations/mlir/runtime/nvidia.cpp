// An NVIDIA GPU. All work goes to the default stream, for which no stream of the heap's waits.
#include <dlfcn.h>

#include <lanemalloc/heap.hpp>

#include "driver/cuda/api.hpp"
#include "driver/cuda/binding.hpp"
#include "mlir/device/protocol.hpp"
#include "mlir/runtime/accelerator.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

// From cuda.h.
constexpr cuda::result error_not_found = 500;
constexpr unsigned attach_global = 1;
constexpr int attribute_most_dynamic_shared_bytes = 8;
// A kernel gets more only by asking.
constexpr unsigned usual_shared_bytes = 48 << 10;
// The allocator takes half of the driver's 1 KiB. `lanemalloc exec` gives this much too.
constexpr std::size_t recursive_stack_bytes = 8 << 10;

cuda::address address_of(const void* memory) { return reinterpret_cast<cuda::address>(memory); }

// The GPU's context, whichever thread calls.
class cuda_calls {
 public:
  explicit cuda_calls(int ordinal)
      : started_(open_cuda_driver(ordinal)),
        cu_(cuda::open_library().functions),
        context_(cu_, ordinal),
        first_thread_(context_) {
    first_thread_.require();
  }

  template <class Function, class... Arguments>
  cuda::result attempt(Function cuda::api::* function, Arguments... arguments) const {
    const cuda::binding::scope inside(context_);
    return (cu_.*function)(arguments...);
  }

  template <class Function, class... Arguments>
  void call(const char* name, Function cuda::api::* function, Arguments... arguments) const {
    cu_.check(attempt(function, arguments...), name);
  }

  // For the few functions that a heap has no need of. The arguments must be of their exact types.
  template <class... Arguments>
  void call_by_name(const char* name, Arguments... arguments) const {
    void* const function = dlsym(library_, name);
    if (function == nullptr) throw error(std::string("lanemalloc: the driver has no ") + name);
    const cuda::binding::scope inside(context_);
    cu_.check(reinterpret_cast<cuda::result (*)(Arguments...)>(function)(arguments...), name);
  }

  [[nodiscard]] const cuda::api& api() const { return cu_; }

 private:
  std::unique_ptr<driver> started_;  // only to start CUDA, or say why not
  const cuda::api& cu_;
  cuda::binding context_;
  // A fault keeps threads from entering the context. One that is inside learns what the fault was.
  cuda::binding::scope first_thread_;
  void* library_ = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
};

class nvidia_code final : public loaded_code {
 public:
  nvidia_code(const cuda_calls& cu, std::string_view binary) : cu_(cu) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): PTX came as a C string
    const cuda::result loaded = cu_.attempt(&cuda::api::module_load, &module_, binary.data());
    if (loaded == cuda::success) return;
    throw error(std::string("lanemalloc: the driver cannot load the kernels (") +
                cu_.api().error_name(loaded) + "); lanemalloc info gives this GPU's --arch");
  }

  // This fails if the process is exiting and CUDA has gone first.
  ~nvidia_code() override { cu_.attempt(&cuda::api::module_unload, module_); }

  std::optional<device_address> find_variable(const char* name) override {
    cuda::address address = 0;
    const cuda::result found =
        cu_.attempt(&cuda::api::module_get_global, &address, nullptr, module_, name);
    if (found == error_not_found) return std::nullopt;
    cu_.api().check(found, "cuModuleGetGlobal");
    return address;
  }

  void launch(const std::string& kernel, const grid_shape& grid, unsigned shared_bytes,
              void** arguments) override {
    cuda::function function = nullptr;
    cu_.call("cuModuleGetFunction", &cuda::api::module_get_function, &function, module_,
             kernel.c_str());
    if (shared_bytes > usual_shared_bytes) {
      cu_.call_by_name("cuFuncSetAttribute", function, attribute_most_dynamic_shared_bytes,
                       static_cast<int>(shared_bytes));
    }
    cu_.call(("launching " + kernel).c_str(), &cuda::api::launch, function, grid.blocks[0],
             grid.blocks[1], grid.blocks[2], grid.threads[0], grid.threads[1], grid.threads[2],
             shared_bytes, nullptr, arguments, nullptr);
  }

 private:
  const cuda_calls& cu_;
  cuda::module_handle module_ = nullptr;
};

class nvidia_accelerator final : public accelerator {
 public:
  explicit nvidia_accelerator(int ordinal) : ordinal_(ordinal), cu_(ordinal) {}

  [[nodiscard]] int device() const override { return ordinal_; }

  std::unique_ptr<loaded_code> load(std::string_view binary) override {
    auto code = std::make_unique<nvidia_code>(cu_, binary);
    if (code->find_variable(recursion_marker)) {
      cu_.call("cuCtxSetLimit", &cuda::api::context_set_limit, cuda::limit_stack_size,
               recursive_stack_bytes);
    }
    return code;
  }

  std::string finish() override {
    const cuda::result state = cu_.attempt(&cuda::api::stream_synchronize, nullptr);
    const bool is_sound = state == cuda::success || state == cuda::error_deinitialized;
    return is_sound ? "" : cu_.api().error_name(state);
  }

  std::shared_ptr<void> allocate(std::size_t bytes, bool is_shared) override {
    cuda::address address = 0;
    if (is_shared) {
      cu_.call_by_name("cuMemAllocManaged", &address, bytes, attach_global);
    } else {
      cu_.call("cuMemAlloc", &cuda::api::memory_allocate, &address, bytes);
    }
    return {reinterpret_cast<void*>(address),
            [this](void* memory) { cu_.attempt(&cuda::api::memory_free, address_of(memory)); }};
  }

  void share(void* memory, std::size_t bytes) override {
    cu_.call("cuMemHostRegister", &cuda::api::host_register, memory, bytes,
             cuda::register_device_map);
  }

  void unshare(void* memory) override {
    cu_.call("cuMemHostUnregister", &cuda::api::host_unregister, memory);
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    cu_.call_by_name("cuMemcpyAsync", address_of(to), address_of(from), bytes, cuda::stream{});
  }

  void fill(void* to, std::uint32_t value, std::size_t width, std::size_t count) override {
    if (width == sizeof value) {
      cu_.call("cuMemsetD32Async", &cuda::api::fill_words, address_of(to), value, count, nullptr);
    } else {
      cu_.call_by_name("cuMemsetD16Async", address_of(to), static_cast<std::uint16_t>(value), count,
                       cuda::stream{});
    }
  }

 private:
  int ordinal_;
  cuda_calls cu_;
};

}  // namespace

std::unique_ptr<accelerator> open_nvidia_accelerator(int ordinal) {
  return std::make_unique<nvidia_accelerator>(ordinal);
}

}  // namespace lanemalloc::detail::mlir_support
