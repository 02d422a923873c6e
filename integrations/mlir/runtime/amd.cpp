// An AMD GPU's memory, through the HSA runtime. Not run on AMD hardware.
#include <cstring>
#include <lanemalloc/heap.hpp>

#include "driver/hsa/gpu.hpp"
#include "mlir/runtime/device_memory.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

class amd_memory final : public device_memory {
 public:
  amd_memory(launcher& kernels, device_memory_test is_on_device)
      : gpu_(hsa::open_gpu(kernels.device())),
        kernels_(&kernels),
        is_on_device_(std::move(is_on_device)) {}

  std::shared_ptr<void> allocate(std::size_t bytes, bool is_shared) override {
    return is_shared ? gpu_.allocate_shared(bytes) : gpu_.allocate_on_device(bytes);
  }

  // HSA gives locked memory another address on the GPU, and the kernel would get the host's.
  void share(void* /*memory*/, std::size_t /*bytes*/) override {
    throw error("lanemalloc: an AMD GPU has no gpu.host_register; use gpu.alloc host_shared");
  }
  void unshare(void* /*memory*/) override {}

  void copy(void* to, const void* from, std::size_t bytes) override {
    if (!kernels_->finish().empty()) throw error("lanemalloc: a kernel has faulted");
    const auto target = reinterpret_cast<device_address>(to);
    const auto source = reinterpret_cast<device_address>(from);
    const bool reads_device = is_on_device_(from);
    const bool writes_device = is_on_device_(to);
    if (reads_device && writes_device) {
      gpu_.copy_within(target, source, bytes);
    } else if (reads_device) {
      gpu_.copy_from_device(to, source, bytes);
    } else if (writes_device) {
      gpu_.copy_to_device(target, from, bytes);
    } else {
      std::memmove(to, from, bytes);
    }
  }

 private:
  hsa::gpu gpu_;
  launcher* kernels_;
  device_memory_test is_on_device_;
};

}  // namespace

std::unique_ptr<device_memory> open_amd_memory(launcher& kernels, device_memory_test is_on_device) {
  return std::make_unique<amd_memory>(kernels, std::move(is_on_device));
}

}  // namespace lanemalloc::detail::mlir_support
