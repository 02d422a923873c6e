// The allocator's bitcode: what lanemalloc-lower-allocations calls. `lanemalloc mlir` compiles it.
//
// None of these returns null. `site` is the location of the op, for the report of a failure. The
// names are not malloc and free, of whose registers NVIDIA's assembler assumes too much.
#include <lanemalloc/heap_ref.hpp>

#include "protocol.hpp"

using lanemalloc::detail::u32;
using lanemalloc::detail::u64;
namespace support = lanemalloc::detail::mlir_support;

// Retained, or the optimizer would take it to be constant: only the host writes it.
extern "C" {
[[gnu::used, gnu::retain]] support::module_state lanemalloc_mlir_state{LANEMALLOC_ABI_VERSION,
                                                                       nullptr, nullptr};
}

namespace lanemalloc::detail::mlir_support {
namespace {

using platform = native_platform;

LANEMALLOC_INLINE heap_ref heap() { return heap_ref(lanemalloc_mlir_state.heap); }

u32 failure_is_claimed;
u32 failure_is_written;

LANEMALLOC_INLINE void write_failure(failure_record& record, u64 bytes, const char* site) {
  constexpr u64 room = sizeof record.site - 1;
  u64 length = 0;
  while (site[length] != '\0') ++length;
  const u64 skipped = length - min_of(length, room);
  LANEMALLOC_NO_UNROLL
  for (u64 at = skipped; at < length; ++at) record.site[at - skipped] = site[at];
  record.thread = platform::identity();
  record.bytes = bytes;
  // Pairs with the acquire in the runtime's session.
  platform::store(&record.is_complete, 1U, order::release, scope::system);
}

// A trap ends every thread, so the others that fail hold theirs until the first has reported.
[[noreturn]] LANEMALLOC_OUTLINE void stop(u64 bytes, const char* site) {
  const auto lanes = wave<platform>::active();
  failure_record* const record = lanemalloc_mlir_state.failure;
  if (record != nullptr && lanes.leads() &&
      platform::exchange(&failure_is_claimed, 1U, order::relaxed) == 0) {
    write_failure(*record, bytes, site);
    // Reading it back leaves the record no time on the bus for a trap to cut short.
    platform::store(&failure_is_written,
                    platform::load(&record->is_complete, order::acquire, scope::system),
                    order::release);
  }
  lanes.sync();
  // Pairs with the release above.
  for (backoff<platform> wait(1'000'000'000, 16'000);
       record != nullptr && platform::load(&failure_is_written, order::acquire) == 0 &&
       wait.pause();) {
  }
  __builtin_trap();
}

LANEMALLOC_INLINE void* or_stop(void* block, u64 bytes, const char* site) {
  if (block == nullptr) stop(bytes, site);
  return block;
}

// Lies just before the memory of an alloca that is on the heap.
struct link {
  void* earlier;  // the memory of the scope's previous alloca, or null
  void* block;
};
static_assert(sizeof(link) == min_alignment);

}  // namespace

extern "C" {

void* lanemalloc_mlir_allocate(u64 bytes, const char* site) {
  return or_stop(heap().malloc(bytes), bytes, site);
}

void* lanemalloc_mlir_allocate_aligned(u64 bytes, u64 alignment, const char* site) {
  return or_stop(heap().aligned_alloc(alignment, bytes), bytes, site);
}

void lanemalloc_mlir_free(void* block) { heap().free(block); }

void* lanemalloc_mlir_reallocate(void* block, u64 bytes, const char* site) {
  return or_stop(heap().realloc(block, bytes), bytes, site);
}

void* lanemalloc_mlir_reallocate_aligned(void* block, u64 bytes, u64 alignment, const char* site) {
  void* const moved = lanemalloc_mlir_allocate_aligned(bytes, alignment, site);
  __builtin_memcpy(__builtin_assume_aligned(moved, min_alignment),
                   __builtin_assume_aligned(block, min_alignment),
                   min_of(u64{heap().usable_size(block)}, bytes));
  lanemalloc_mlir_free(block);
  return moved;
}

// `alignment` is at least that of a block.
void* lanemalloc_mlir_push(void* earlier, u64 bytes, u64 alignment, const char* site) {
  const u64 total = bytes > impossible_bytes - alignment ? impossible_bytes : bytes + alignment;
  void* const block = or_stop(heap().aligned_alloc(alignment, total), bytes, site);
  void* const memory = static_cast<char*>(block) + alignment;
  static_cast<link*>(memory)[-1] = {earlier, block};
  return memory;
}

void lanemalloc_mlir_pop_all(void* latest) {
  while (latest != nullptr) {
    const link own = static_cast<link*>(latest)[-1];
    lanemalloc_mlir_free(own.block);
    latest = own.earlier;
  }
}

#ifdef LANEMALLOC_AMDGCN

// For lanemalloc-finish-program, in place of ROCm's device libraries.
u32 lanemalloc_mlir_block_size(u32 axis) {
  if (axis == 0) return __builtin_amdgcn_workgroup_size_x();
  return axis == 1 ? __builtin_amdgcn_workgroup_size_y() : __builtin_amdgcn_workgroup_size_z();
}

// AMD counts a grid in threads.
u32 lanemalloc_mlir_grid_size(u32 axis) {
  if (axis == 0) return __builtin_amdgcn_grid_size_x() / lanemalloc_mlir_block_size(0);
  return (axis == 1 ? __builtin_amdgcn_grid_size_y() : __builtin_amdgcn_grid_size_z()) /
         lanemalloc_mlir_block_size(axis);
}

#endif

}  // extern "C"

}  // namespace lanemalloc::detail::mlir_support
