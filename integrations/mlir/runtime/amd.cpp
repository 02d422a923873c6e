// An AMD GPU, through the HSA runtime. Not run on AMD hardware.
#include <cstring>
#include <lanemalloc/heap.hpp>

#include "driver/hsa/gpu.hpp"
#include "driver/hsa/module.hpp"
#include "driver/hsa/queue.hpp"
#include "mlir/runtime/accelerator.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

class amd_code final : public loaded_code {
 public:
  amd_code(const hsa::gpu& gpu, hsa::queue& queue, std::string_view binary)
      : queue_(queue), module_(gpu, binary) {}

  std::optional<device_address> find_variable(const char* name) override {
    return module_.find_global(name);
  }

  void launch(const std::string& kernel, const grid_shape& grid, unsigned shared_bytes,
              void** arguments) override {
    queue_.launch(module_.find_kernel(kernel), grid, arguments, {.shared_bytes = shared_bytes});
  }

 private:
  hsa::queue& queue_;
  hsa::loaded_module module_;
};

class amd_accelerator final : public accelerator {
 public:
  amd_accelerator(int ordinal, device_memory_test is_on_device)
      : gpu_(hsa::open_gpu(amd_device(ordinal))),
        queue_(gpu_),
        is_on_device_(std::move(is_on_device)) {
    // The session reports a fault, and ends the process with a status of its own.
    hsa::survive_memory_faults();
  }

  [[nodiscard]] int device() const override { return gpu_.device; }

  std::unique_ptr<loaded_code> load(std::string_view binary) override {
    return std::make_unique<amd_code>(gpu_, queue_, binary);
  }

  std::string finish() override {
    try {
      queue_.wait();
      return {};
    } catch (const error&) {
      return queue_.poll().fault;
    }
  }

  std::shared_ptr<void> allocate(std::size_t bytes, bool is_shared) override {
    return is_shared ? gpu_.allocate_shared(bytes) : gpu_.allocate_on_device(bytes);
  }

  // HSA gives locked memory another address on the GPU, and the kernel would get the host's.
  void share(void* /*memory*/, std::size_t /*bytes*/) override {
    throw error("lanemalloc: an AMD GPU has no gpu.host_register; use gpu.alloc host_shared");
  }
  void unshare(void* /*memory*/) override {}

  void copy(void* to, const void* from, std::size_t bytes) override {
    queue_.wait();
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
  hsa::queue queue_;
  device_memory_test is_on_device_;
};

}  // namespace

std::unique_ptr<accelerator> open_amd_accelerator(int ordinal, device_memory_test is_on_device) {
  return std::make_unique<amd_accelerator>(ordinal, std::move(is_on_device));
}

}  // namespace lanemalloc::detail::mlir_support
