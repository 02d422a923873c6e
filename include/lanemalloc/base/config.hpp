// Function qualifiers and integer types. Device headers include no standard header, so that NVRTC
// and freestanding compilers take them.
#pragma once

// Code that was built apart, and meets at run time, must agree on this. docs/development.md lists
// what it covers.
#define LANEMALLOC_ABI_VERSION 15  // NOLINT(modernize-macro-to-enum): it is part of a symbol's name

// Which GPU this pass makes code for, if any. In CUDA and HIP, clang's host pass has the macros of
// the GPU's target too.
#if defined(__CUDA_ARCH__) || (defined(__NVPTX__) && !defined(__CUDA__))
#define LANEMALLOC_NVPTX
#elif defined(__AMDGCN__) && (defined(__HIP_DEVICE_COMPILE__) || !defined(__HIP__))
#define LANEMALLOC_AMDGCN
#endif

// Marks a function for both host and device. It is empty outside CUDA and HIP.
#if defined(__CUDACC__) || defined(__HIP__)
#define LANEMALLOC_HOST_DEVICE __host__ __device__
#else
#define LANEMALLOC_HOST_DEVICE
#endif

// base/register_use.hpp says why rare paths are LANEMALLOC_OUTLINE.
#if defined(__CUDACC_RTC__)
#define LANEMALLOC_ALWAYS_INLINE LANEMALLOC_HOST_DEVICE __forceinline__
#define LANEMALLOC_OUTLINE LANEMALLOC_HOST_DEVICE __noinline__
#else
#define LANEMALLOC_ALWAYS_INLINE LANEMALLOC_HOST_DEVICE inline __attribute__((always_inline))
#define LANEMALLOC_OUTLINE LANEMALLOC_HOST_DEVICE __attribute__((noinline))
#endif

// LANEMALLOC_NO_UNROLL is for loops that nearly always run once.
#if defined(LANEMALLOC_NVPTX) || defined(LANEMALLOC_AMDGCN)
#define LANEMALLOC_INLINE LANEMALLOC_ALWAYS_INLINE
#define LANEMALLOC_NO_UNROLL _Pragma("unroll 1")
#else
#define LANEMALLOC_INLINE LANEMALLOC_HOST_DEVICE inline
#define LANEMALLOC_NO_UNROLL
#endif

namespace lanemalloc::detail {

using u32 = unsigned int;
using i32 = int;
using u64 = unsigned long long;
using usize = decltype(sizeof(0));

static_assert(sizeof(u32) == 4 && sizeof(u64) == 8 && sizeof(void*) == 8,
              "lanemalloc needs a 64-bit target");

// Words that many waves update are this far apart, so that each has a cache line of its own.
constexpr u32 line_bytes = 128;
// Lines that are closer than this tend to share a slice of the cache, and a slice makes one atomic
// operation at a time. So the words that a whole grid updates are this far apart.
constexpr u32 stripe_bytes = 1024;

}  // namespace lanemalloc::detail
