// The allocation functions of a target region, on whichever heaps the host has bound.
#pragma once

#include <lanemalloc/openmp/binding.h>

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/platform/native.hpp>

namespace lanemalloc::detail {

class bound_heaps {
 public:
  LANEMALLOC_INLINE explicit bound_heaps(const lanemalloc_omp_binding& bound) : bound_(&bound) {}

  [[nodiscard]] LANEMALLOC_INLINE heap_ref for_new_blocks() const {
    return heap_ref(bound_->for_new_blocks);
  }

  [[nodiscard]] LANEMALLOC_INLINE heap_ref per_device() const {
    return heap_ref(bound_->per_device);
  }

  // The heap that covers `block`. The per-device heap gets all other addresses, and reports them.
  [[nodiscard]] LANEMALLOC_INLINE heap_ref owner_of(const void* block) const {
    if (block == nullptr) return for_new_blocks();
    if (covers(bound_->per_region, block)) return heap_ref(bound_->per_region);
    if (covers(bound_->per_process, block)) return heap_ref(bound_->per_process);
    return per_device();
  }

  [[nodiscard]] LANEMALLOC_INLINE bool is_foreign(const void* block) const {
    return block != nullptr && !covers(owner_of(block).handle(), block);
  }

 private:
  // Relaxed: the malloc that returned a block saw the top above it, and the top never falls.
  LANEMALLOC_INLINE static bool covers(void* handle, const void* address) {
    if (handle == nullptr) return false;
    const heap_map map = heap_handle(handle).map();
    return map.offset_of(address) / page_bytes <
           native_platform::load(&map.header()->top, order::relaxed);
  }

  const lanemalloc_omp_binding* bound_;
};

}  // namespace lanemalloc::detail

// X(result, symbol, parameters, call), for the functions that every compiler's device code calls by
// the same name. The operators have their mangled names. As in CUDA, new returns null on failure.
// clang-format off
#define LANEMALLOC_OMP_COMMON_FUNCTIONS(X)                                                        \
  X(void*, calloc, (usize count, usize bytes), allocate_zeroed(count, bytes))                     \
  X(void*, aligned_alloc, (usize alignment, usize bytes), allocate_aligned(alignment, bytes))     \
  X(usize, malloc_usable_size, (void* block), usable_size(block))                                 \
  LANEMALLOC_OMP_OPERATORS(X, _Znwm, _ZdlPv)                                                      \
  LANEMALLOC_OMP_OPERATORS(X, _Znam, _ZdaPv)

#define LANEMALLOC_OMP_OPERATORS(X, new_, delete_)                                                \
  X(void*, new_, (usize bytes), allocate(bytes))                                                  \
  X(void*, new_##RKSt9nothrow_t, (usize bytes, const void*), allocate(bytes))                     \
  X(void*, new_##St11align_val_t, (usize bytes, usize alignment),                                 \
    allocate_aligned(alignment, bytes))                                                           \
  X(void*, new_##St11align_val_tRKSt9nothrow_t, (usize bytes, usize alignment, const void*),      \
    allocate_aligned(alignment, bytes))                                                           \
  X(void, delete_, (void* block), release(block))                                                 \
  X(void, delete_##m, (void* block, usize), release(block))                                       \
  X(void, delete_##RKSt9nothrow_t, (void* block, const void*), release(block))                    \
  X(void, delete_##St11align_val_t, (void* block, usize), release(block))                         \
  X(void, delete_##mSt11align_val_t, (void* block, usize, usize), release(block))                 \
  X(void, delete_##St11align_val_tRKSt9nothrow_t, (void* block, usize, const void*),              \
    release(block))
// clang-format on
