// The functions that MLIR 22 lowers the host's gpu ops to.
//
// A stream or an event can only make work wait for work that was given earlier. All work is done in
// that order here, so they need no state.
#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "mlir/runtime/session.hpp"

namespace {

using lanemalloc::detail::grid_shape;
using lanemalloc::detail::mlir_support::gpu_kernel;
using lanemalloc::detail::mlir_support::gpu_module;
using lanemalloc::detail::mlir_support::session;

char any_handle;

void finish_all() {
  session::run([](session& own) { own.finish(); });
}

unsigned checked_size(std::int64_t size, const gpu_kernel& kernel) {
  if (std::in_range<unsigned>(size)) return static_cast<unsigned>(size);
  throw lanemalloc::error("lanemalloc: cannot launch " + kernel.name + " with a size of " +
                          std::to_string(size));
}

// The start of a ranked memref's descriptor, which the sizes and then the strides follow.
struct descriptor_head {
  char* allocated;
  char* aligned;
  std::int64_t offset;
};

// From the lowest element to the highest.
std::span<char> extent_of(std::int64_t rank, const descriptor_head* memref,
                          std::int64_t element_bytes) {
  const auto* sizes = reinterpret_cast<const std::int64_t*>(memref + 1);
  std::int64_t lowest = memref->offset;
  std::int64_t highest = memref->offset;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (sizes[axis] == 0) return {};
    const std::int64_t reach = (sizes[axis] - 1) * sizes[rank + axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  return {memref->aligned + (lowest * element_bytes),
          memref->aligned + ((highest + 1) * element_bytes)};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): MLIR has named them
extern "C" {

gpu_module* mgpuModuleLoad(const char* binary, std::size_t bytes) {
  return session::run([&](session& own) { return own.add_module({binary, bytes}); });
}

gpu_module* mgpuModuleLoadJIT(const char* ptx, int /*optimization_level*/) {
  return session::run([&](session& own) { return own.add_module(ptx); });
}

void mgpuModuleUnload(gpu_module* module) {
  session::run([&](session& own) { own.remove_module(module); });
}

gpu_kernel* mgpuModuleGetFunction(gpu_module* module, const char* name) {
  return session::run([&](session&) {
    return &module->kernels.try_emplace(name, gpu_kernel{module, name}).first->second;
  });
}

void mgpuLaunchKernel(const gpu_kernel* kernel, std::int64_t blocks_x, std::int64_t blocks_y,
                      std::int64_t blocks_z, std::int64_t threads_x, std::int64_t threads_y,
                      std::int64_t threads_z, std::int32_t shared_bytes, void* /*stream*/,
                      void** arguments, void** /*extra*/, std::size_t /*argument_count*/) {
  session::run([&](session& own) {
    const auto size = [&](std::int64_t given) { return checked_size(given, *kernel); };
    const grid_shape grid{.blocks = {size(blocks_x), size(blocks_y), size(blocks_z)},
                          .threads = {size(threads_x), size(threads_y), size(threads_z)}};
    if (std::ranges::min(grid.blocks) == 0 || std::ranges::min(grid.threads) == 0) return;
    if (1.0 * grid.threads[0] * grid.threads[1] * grid.threads[2] >
        lanemalloc::detail::most_block_threads) {
      throw lanemalloc::error("lanemalloc: cannot launch " + kernel->name +
                              ": a block has at most 1024 threads");
    }
    own.launch(*kernel, grid, size(shared_bytes), arguments);
  });
}

void mgpuSetDefaultDevice(std::int32_t ordinal) {
  session::run([&](session& own) { own.choose_device(ordinal); });
}

void* mgpuStreamCreate() { return &any_handle; }
void mgpuStreamDestroy(void* /*stream*/) {}
void mgpuStreamSynchronize(void* /*stream*/) { finish_all(); }
void mgpuStreamWaitEvent(void* /*stream*/, void* /*event*/) {}

void* mgpuEventCreate() { return &any_handle; }
void mgpuEventDestroy(void* /*event*/) {}
void mgpuEventSynchronize(void* /*event*/) { finish_all(); }
void mgpuEventRecord(void* /*event*/, void* /*stream*/) {}

void* mgpuMemAlloc(std::uint64_t bytes, void* /*stream*/, std::uint8_t is_host_shared) {
  return session::run([&](session& own) { return own.allocate(bytes, is_host_shared != 0); });
}

void mgpuMemFree(void* memory, void* /*stream*/) {
  session::run([&](session& own) { own.free(memory); });
}

void mgpuMemcpy(void* to, const void* from, std::size_t bytes, void* /*stream*/) {
  if (bytes != 0) session::run([&](session& own) { own.memory().copy(to, from, bytes); });
}

void mgpuMemset16(void* to, std::uint16_t value, std::size_t count, void* /*stream*/) {
  session::run([&](session& own) { own.memory().fill(to, value, sizeof value, count); });
}

void mgpuMemset32(void* to, std::uint32_t value, std::size_t count, void* /*stream*/) {
  session::run([&](session& own) { own.memory().fill(to, value, sizeof value, count); });
}

void mgpuMemHostRegisterMemRef(std::int64_t rank, const descriptor_head* memref,
                               std::int64_t element_bytes) {
  const std::span<char> extent = extent_of(rank, memref, element_bytes);
  if (extent.empty()) return;
  session::run([&](session& own) { own.memory().share(extent.data(), extent.size()); });
}

void mgpuMemHostUnregisterMemRef(std::int64_t rank, const descriptor_head* memref,
                                 std::int64_t element_bytes) {
  const std::span<char> extent = extent_of(rank, memref, element_bytes);
  if (extent.empty()) return;
  finish_all();
  session::run([&](session& own) { own.memory().unshare(extent.data()); });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
