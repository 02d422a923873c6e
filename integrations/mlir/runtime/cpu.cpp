// Memory for CPU threads, and what their kernels call: see passes/back_ends.hpp.
#include <cstdlib>
#include <cstring>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/platform/cpu_thread.hpp>

#include "mlir/runtime/device_memory.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

thread_local const cpu_thread* self;

class cpu_memory final : public device_memory {
 public:
  std::shared_ptr<void> allocate(std::size_t bytes, bool /*is_shared*/) override {
    void* memory = nullptr;
    if (posix_memalign(&memory, 256, bytes) == 0) return {memory, std::free};
    throw error("lanemalloc: the host has no " + std::to_string(bytes) + " bytes for gpu.alloc");
  }

  void share(void* /*memory*/, std::size_t /*bytes*/) override {}
  void unshare(void* /*memory*/) override {}

  void copy(void* to, const void* from, std::size_t bytes) override {
    std::memmove(to, from, bytes);
  }
};

}  // namespace

std::unique_ptr<device_memory> open_cpu_memory() { return std::make_unique<cpu_memory>(); }

extern "C" {
void lanemalloc_mlir_enter_thread(const cpu_thread* thread) { self = thread; }
u32 lanemalloc_mlir_thread_index(u32 axis) { return self->thread_index[axis]; }
u32 lanemalloc_mlir_block_index(u32 axis) { return self->block_index[axis]; }
u32 lanemalloc_mlir_block_size(u32 axis) { return self->block_size[axis]; }
u32 lanemalloc_mlir_grid_size(u32 axis) { return self->grid_size[axis]; }
void lanemalloc_mlir_sync_block() { self->sync_block(); }
}

}  // namespace lanemalloc::detail::mlir_support
