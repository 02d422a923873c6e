// The device side of the explicit API.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/single_exit.hpp>
#include <lanemalloc/core/malloc_family.hpp>
#include <lanemalloc/link/host_source.hpp>
#include <lanemalloc/platform/native.hpp>

namespace lanemalloc {

// Names a heap. Pass it to kernels by value; for a heap on `host_device`, use it from CPU threads.
//
// Any set of active lanes may call any member. Blocks are aligned to 16 bytes and live until some
// thread frees them. Null means that the request cannot be met, and then nothing has changed.
// A default-constructed ref names no heap, and meets no request.
class heap_ref {
 public:
  heap_ref() = default;  // names no heap
  // Converts from and to the handle of the C API.
  LANEMALLOC_INLINE constexpr explicit heap_ref(void* handle) : base_(handle) {}
  [[nodiscard]] LANEMALLOC_INLINE constexpr void* handle() const { return base_; }

  // A block of at least `bytes`, or null. Zero bytes get a block too.
  [[nodiscard]] LANEMALLOC_ALWAYS_INLINE void* malloc(detail::usize bytes) const {
    const family heap = called_here();
    return detail::single_exit(heap.malloc(bytes));
  }

  // A zeroed block of `count` times `bytes`. Null, with a report, if the product overflows.
  [[nodiscard]] LANEMALLOC_ALWAYS_INLINE void* calloc(detail::usize count,
                                                      detail::usize bytes) const {
    const family heap = called_here();
    return detail::single_exit(base_ == nullptr ? nullptr : heap.calloc(count, bytes));
  }

  // A block of any size, aligned to a power of two. Any other `alignment` gets null and a report.
  [[nodiscard]] LANEMALLOC_ALWAYS_INLINE void* aligned_alloc(detail::usize alignment,
                                                             detail::usize bytes) const {
    const family heap = called_here();
    return detail::single_exit(base_ == nullptr ? nullptr : heap.aligned_alloc(alignment, bytes));
  }

  // Resizes or moves a block; on null it is unchanged. Shrinking, even to zero bytes, never fails.
  [[nodiscard]] LANEMALLOC_ALWAYS_INLINE void* realloc(void* block, detail::usize bytes) const {
    const family heap = called_here();
    return detail::single_exit(base_ == nullptr ? nullptr : heap.realloc(block, bytes));
  }

  // Frees a block. Ignores null, and reports anything else that is not a live block of this heap.
  LANEMALLOC_INLINE void free(void* block) const {
    family(base_).free(block);
    detail::single_exit();
  }

  // How many bytes of the block may be used: at least what was asked for. Zero for null.
  [[nodiscard]] LANEMALLOC_INLINE detail::usize usable_size(const void* block) const {
    return base_ == nullptr ? 0 : family(base_).usable_size(block);
  }

 private:
  using family =
      detail::malloc_family<detail::native_platform, detail::host_source<detail::native_platform>>;

  // Call it first, in a statement of its own: see base/forward_call.hpp.
  [[nodiscard]] LANEMALLOC_ALWAYS_INLINE family called_here() const {
#ifdef LANEMALLOC_NVPTX
    return family(base_, detail::native_platform::caller());
#elif defined(LANEMALLOC_AMDGCN)
    return family(base_);
#else
    const bool is_tracked = detail::heap_handle(base_).is_tracked();
    return family(base_, is_tracked ? detail::host_platform::caller() : 0);
#endif
  }

  void* base_ = nullptr;
};

}  // namespace lanemalloc
