// Plain malloc and free, in the shape of a heap_ref, for `vector` and `allocator`.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/forward_call.hpp>

#if defined(__CUDACC_RTC__)
// NVRTC declares both itself.
#elif __STDC_HOSTED__
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers): the names must be global
#else
extern "C" void* malloc(lanemalloc::detail::usize bytes);
extern "C" void free(void* block);
#endif

namespace lanemalloc {

// Forwards to `::malloc` and `::free`, so null means failure. In device code they are lanemalloc's
// under the drop-in, and otherwise the vendor's. In host code they are the C library's.
struct malloc_heap {
  [[nodiscard]] LANEMALLOC_INLINE static void* malloc(detail::usize bytes) {
    LANEMALLOC_FORWARD(::malloc(bytes));
  }
  LANEMALLOC_INLINE static void free(void* block) { ::free(block); }
};

}  // namespace lanemalloc
