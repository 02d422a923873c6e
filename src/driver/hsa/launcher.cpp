// Programs on an AMD GPU.
#include "driver/launcher.hpp"

#include <array>

#include "driver/hsa/gpu.hpp"
#include "driver/hsa/module.hpp"
#include "driver/hsa/queue.hpp"

namespace lanemalloc::detail {
namespace {

// A desktop often has a small integrated GPU beside the one that the image is for.
hsa::gpu first_gpu_for(const std::string& architecture) {
  for (const hsa::gpu& each : hsa::survey().gpus) {
    if (each.architecture == architecture) return hsa::open_gpu(each.device);
  }
  return hsa::open_gpu(first_amd_device);
}

class hsa_launcher final : public launcher {
 public:
  hsa_launcher(const program_code& code, std::size_t stack_bytes)
      : gpu_(first_gpu_for(code.architecture)),
        module_(gpu_, code.native),
        queue_(gpu_),
        stack_bytes_(stack_bytes) {
    hsa::survive_memory_faults();
  }

  [[nodiscard]] int device() const noexcept override { return gpu_.device; }

  void start(const char* entry, const grid_shape& grid, device_address data,
             unsigned step) override {
    const hsa::loaded_kernel kernel = module_.find_kernel(entry);
    const std::array<void*, 2> arguments{&data, &step};
    hsa::require_parameters(*kernel.description, {sizeof data, sizeof step});
    queue_.launch(kernel, grid, arguments.data(), {.stack_bytes = stack_bytes_});
  }

  launch_state poll() override { return queue_.poll(); }

 private:
  hsa::gpu gpu_;
  hsa::loaded_module module_;
  hsa::queue queue_;
  std::size_t stack_bytes_;
};

}  // namespace

std::unique_ptr<launcher> open_hsa_launcher(const program_code& code, std::size_t stack_bytes) {
  return std::make_unique<hsa_launcher>(code, stack_bytes);
}

std::string hsa_architecture() { return hsa::open_gpu(first_amd_device).architecture; }

}  // namespace lanemalloc::detail
