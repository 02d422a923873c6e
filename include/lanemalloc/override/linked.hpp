// The default drop-in. `malloc`, `free` and `new` are compiled as ever, and are bound to lanemalloc
// when the code is loaded. This adds only what CUDA lacks, and only where the program lacks it too.
#pragma once

#pragma GCC system_header

#include <cstdlib>
#include <lanemalloc/override/extended_calls.hpp>
#include <new>

static const bool lanemalloc_is_linked = lanemalloc_drop_in(nullptr);

#if defined(__CUDA_ARCH__) || !defined(__NVCC__)

// <malloc.h> would also take names that a program may have uses for.
extern "C" size_t malloc_usable_size(void* block) noexcept;

extern "C" __device__ void* __cuda_syscall_aligned_malloc(size_t bytes, size_t alignment);

// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the drop-in takes C++11.
namespace lanemalloc {
namespace extended_call {

// An operand that is too great for its bits is still too great for any heap.
__device__ inline void* make(size_t tag, size_t first, size_t second) {
  return __cuda_syscall_aligned_malloc(tag | (first < greatest_operand ? first : greatest_operand),
                                       second);
}

// A growing array calls realloc from a short loop, in a few lanes at each turn. If that loop were
// unrolled, lanes would make apart the calls that they could make together. Compilers do not unroll
// a loop that holds another, and the assembler removes this one.
__device__ inline void* resize(void* block, size_t bytes) {
  for (unsigned is_due = 1; is_due != 0;) asm volatile("mov.u32 %0, 0;" : "=r"(is_due));
  return make(resized, bytes, reinterpret_cast<size_t>(block));
}

}  // namespace extended_call
}  // namespace lanemalloc

// X(result, name, parameters, value)
#define LANEMALLOC_ADDED_FUNCTIONS(X)                                                             \
  X(void*, calloc, (size_t count, size_t bytes),                                                  \
    lanemalloc::extended_call::make(lanemalloc::extended_call::zeroed, count, bytes))             \
  X(void*, realloc, (void* block, size_t bytes), lanemalloc::extended_call::resize(block, bytes)) \
  X(void*, aligned_alloc, (size_t alignment, size_t bytes),                                       \
    __cuda_syscall_aligned_malloc(bytes, alignment))                                              \
  X(size_t, malloc_usable_size, (void* block),                                                    \
    reinterpret_cast<size_t>(lanemalloc::extended_call::make(lanemalloc::extended_call::measured, \
                                                             0, reinterpret_cast<size_t>(block))))

#ifdef __NVCC__

// These name the C functions alone, whatever overloads the program adds.
namespace lanemalloc_c {
using ::aligned_alloc;
using ::calloc;
using ::malloc_usable_size;
using ::realloc;
}  // namespace lanemalloc_c

// nvcc has one function for host and device, and no weak definitions within a unit. But a friend is
// defined only when its class is instantiated, and that can be put off to the end of the unit, when
// it is known whether the program has declared the function for the device.
#define LANEMALLOC_ADD(result, name, parameters, value)                                   \
  template <class T, bool IsProgramsOwn>                                                  \
  struct lanemalloc_##name {};                                                            \
  template <class T>                                                                      \
  struct lanemalloc_##name<T, false> {                                                    \
    friend __host__ __device__ result name parameters noexcept { return value; }          \
  };                                                                                      \
  template <class T>                                                                      \
  void lanemalloc_add_##name() {                                                          \
    constexpr bool is_programs_own = __builtin_has_attribute(lanemalloc_c::name, device); \
    static_cast<void>(sizeof(lanemalloc_##name<T, is_programs_own>));                     \
  }                                                                                       \
  static void (*const lanemalloc_adds_##name)() = lanemalloc_add_##name<void>;

#pragma nv_diagnostic push
#pragma nv_diag_suppress 20040
LANEMALLOC_ADDED_FUNCTIONS(LANEMALLOC_ADD)
#pragma nv_diagnostic pop

#include <lanemalloc/override/nvcc_nothrow.hpp>

#else

// clang prefers a function of the caller's own side to one for both. So these lose to the C
// library's on the host, and to the program's own on the device.
#define LANEMALLOC_ADD(result, name, parameters, value) \
  __host__ __device__ inline result name parameters { return value; }

inline namespace lanemalloc_additions {
LANEMALLOC_ADDED_FUNCTIONS(LANEMALLOC_ADD)
LANEMALLOC_ADD(void*, __nv_aligned_device_malloc, (size_t bytes, size_t alignment),
               __cuda_syscall_aligned_malloc(bytes, alignment))
}  // namespace lanemalloc_additions

#include <lanemalloc/override/clang_additions.hpp>

#endif

#undef LANEMALLOC_ADD
#undef LANEMALLOC_ADDED_FUNCTIONS

#endif
