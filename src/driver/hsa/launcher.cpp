// Programs on an AMD GPU.
#include "driver/launcher.hpp"

#include <lanemalloc/heap.hpp>

#include "driver/hsa/gpu.hpp"
#include "driver/hsa/module.hpp"
#include "driver/hsa/queue.hpp"

namespace lanemalloc::detail {
namespace {

class hsa_code final : public loaded_code {
 public:
  hsa_code(const hsa::gpu& gpu, hsa::queue& queue, std::string_view elf, std::size_t stack_bytes)
      : queue_(&queue), module_(gpu, elf), stack_bytes_(stack_bytes) {}

  std::optional<device_address> find_variable(const char* name) override {
    return module_.find_global(name);
  }

  void launch(const std::string& kernel, const grid_shape& grid, unsigned shared_bytes,
              void** arguments) override {
    queue_->launch(module_.find_kernel(kernel), grid, arguments, {shared_bytes, stack_bytes_});
  }

  void start(const char* entry, const grid_shape& grid, device_address data,
             unsigned step) override {
    hsa::require_parameters(*module_.find_kernel(entry).description, {sizeof data, sizeof step});
    loaded_code::start(entry, grid, data, step);
  }

 private:
  hsa::queue* queue_;
  hsa::loaded_module module_;
  std::size_t stack_bytes_;
};

class hsa_launcher final : public launcher {
 public:
  // The caller reports a fault, and ends the process with a status of its own.
  explicit hsa_launcher(int device) : gpu_(hsa::open_gpu(device)) { hsa::survive_memory_faults(); }

  [[nodiscard]] int device() const noexcept override { return gpu_.device; }
  void set_stack(std::size_t bytes) override { stack_bytes_ = bytes; }

  std::unique_ptr<loaded_code> load(const program_code& code) override {
    return std::make_unique<hsa_code>(gpu_, queue_, code.native, stack_bytes_);
  }

  launch_state poll() override { return queue_.poll(); }

  std::string finish() override {
    try {
      queue_.wait();
      return {};
    } catch (const error&) {
      return queue_.poll().fault;
    }
  }

 private:
  hsa::gpu gpu_;
  hsa::queue queue_{gpu_};
  std::size_t stack_bytes_ = hsa::launch_memory().stack_bytes;
};

}  // namespace

std::unique_ptr<launcher> open_hsa_launcher(int device) {
  return std::make_unique<hsa_launcher>(device);
}

}  // namespace lanemalloc::detail
