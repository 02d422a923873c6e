// An NVIDIA GPU's memory. All work goes to the default stream, as the launcher's does.
#include "driver/cuda/api.hpp"
#include "driver/cuda/binding.hpp"
#include "mlir/runtime/device_memory.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

cuda::address address_of(const void* memory) { return reinterpret_cast<cuda::address>(memory); }

class nvidia_memory final : public device_memory {
 public:
  explicit nvidia_memory(int device) : context_(cuda::start(device), device) {}

  std::shared_ptr<void> allocate(std::size_t bytes, bool is_shared) override {
    constexpr unsigned attach_global = 1;
    cuda::address address = 0;
    if (is_shared) call("cuMemAllocManaged", &address, bytes, attach_global);
    if (!is_shared)
      cuda::check(context_.call(&cuda::api::memory_allocate, &address, bytes), "cuMemAlloc");
    return {reinterpret_cast<void*>(address),
            [this](void* memory) { context_.call(&cuda::api::memory_free, address_of(memory)); }};
  }

  void share(void* memory, std::size_t bytes) override {
    call("cuMemHostRegister_v2", memory, bytes, cuda::register_device_map);
  }
  void unshare(void* memory) override { call("cuMemHostUnregister", memory); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    call("cuMemcpyAsync", address_of(to), address_of(from), bytes, cuda::stream{});
  }

  void fill(void* to, std::uint32_t value, std::size_t width, std::size_t count) override {
    const auto half = static_cast<std::uint16_t>(value);
    if (width == sizeof half) call("cuMemsetD16Async", address_of(to), half, count, cuda::stream{});
    if (width != sizeof half)
      call("cuMemsetD32Async", address_of(to), value, count, cuda::stream{});
  }

 private:
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const cuda::binding::scope inside(context_);
    cuda::check(cuda::call_by_name(name, arguments...), name);
  }

  cuda::binding context_;
};

}  // namespace

std::unique_ptr<device_memory> open_nvidia_memory(const launcher& kernels) {
  return std::make_unique<nvidia_memory>(kernels.device());
}

}  // namespace lanemalloc::detail::mlir_support
