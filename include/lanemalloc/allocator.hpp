// An adaptor that lets standard containers allocate from a heap.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/malloc_heap.hpp>
#include <lanemalloc/platform/native.hpp>

#if !defined(__CUDACC_RTC__) && defined(__cpp_exceptions) && __STDC_HOSTED__
#include <new>
#if !defined(LANEMALLOC_NVPTX) && !defined(LANEMALLOC_AMDGCN)
#define LANEMALLOC_THROWS_BAD_ALLOC
#endif
#endif

namespace lanemalloc {
namespace detail {

LANEMALLOC_INLINE bool is_same_heap(heap_ref a, heap_ref b) { return a.handle() == b.handle(); }
LANEMALLOC_INLINE bool is_same_heap(malloc_heap, malloc_heap) { return true; }

}  // namespace detail

// Meets the standard's Allocator requirements. `Heap` is `heap_ref` or `malloc_heap`.
template <class T, class Heap = malloc_heap>
class allocator {
 public:
  using value_type = T;  // the element type

  allocator() = default;  // uses a default-constructed `Heap`
  // NOLINTBEGIN(google-explicit-constructor): converts from a heap or an allocator, like std::pmr
  LANEMALLOC_INLINE allocator(Heap heap) noexcept : heap_(heap) {}
  template <class Other>
  LANEMALLOC_INLINE allocator(const allocator<Other, Heap>& other) noexcept : heap_(other.heap()) {}
  // NOLINTEND(google-explicit-constructor)

  // The heap that blocks come from.
  [[nodiscard]] LANEMALLOC_INLINE Heap heap() const { return heap_; }

  // Room for `count` elements. On failure it throws std::bad_alloc, or traps without exceptions.
  [[nodiscard]] LANEMALLOC_INLINE T* allocate(detail::usize count) const {
    static_assert(alignof(T) <= detail::min_alignment,
                  "lanemalloc: blocks are aligned to 16 bytes");
    // NOLINTNEXTLINE(bugprone-sizeof-expression): containers allocate arrays of pointers too
    constexpr detail::usize each = sizeof(T);
    void* const block = count <= ~detail::usize{0} / each ? heap().malloc(count * each) : nullptr;
    if (block == nullptr && count != 0) {
#ifdef LANEMALLOC_THROWS_BAD_ALLOC
      throw std::bad_alloc();
#else
      detail::native_platform::trap();
#endif
    }
    return static_cast<T*>(block);
  }

  // Frees a block from allocate().
  LANEMALLOC_INLINE void deallocate(T* block, detail::usize) const noexcept { heap().free(block); }

  // Allocators are equal if they name the same heap.
  template <class Other>
  LANEMALLOC_INLINE bool operator==(const allocator<Other, Heap>& other) const noexcept {
    return detail::is_same_heap(heap(), other.heap());
  }
  template <class Other>
  LANEMALLOC_INLINE bool operator!=(const allocator<Other, Heap>& other) const noexcept {
    return !detail::is_same_heap(heap(), other.heap());
  }

 private:
  Heap heap_;
};

}  // namespace lanemalloc

#undef LANEMALLOC_THROWS_BAD_ALLOC
