// Keeps the allocator's rare paths from costing every kernel registers.
//
// NVIDIA's assembler gives a kernel the registers of its deepest chain of calls: what each function
// holds across a call, plus what the last one uses. So a rare path is small outlined steps, and
// what has to last from one step to the next waits on the stack. The common paths never touch it.
// Elsewhere all of this does nothing.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// The value, with its origin hidden. The compiler otherwise computes everything that depends on it
// ahead of the loops and calls that might need it, and holds that in registers.
LANEMALLOC_INLINE u32 opaque(u32 value) {
#ifdef LANEMALLOC_NVPTX
  asm volatile("" : "+r"(value));
#endif
  return value;
}

LANEMALLOC_INLINE u64 opaque(u64 value) {
#ifdef LANEMALLOC_NVPTX
  asm volatile("" : "+l"(value));
#endif
  return value;
}

// Has these objects live on the stack, and read again after every call and atomic operation.
template <class First, class... Rest>
LANEMALLOC_INLINE void force_to_stack([[maybe_unused]] const First& first, const Rest&... rest) {
#ifdef LANEMALLOC_NVPTX
  asm volatile("" : : "l"(&first) : "memory");
#endif
  if constexpr (sizeof...(rest) != 0) force_to_stack(rest...);
}

// For a value of a common path, which is in memory only while a rare `call` runs.
template <class T, class Call>
LANEMALLOC_INLINE void spill_around(T& value, Call call) {
  T copy = value;
  force_to_stack(copy);
  call();
  value = copy;
}

// The function, at an address that the compiler does not know. A callee that is reached so follows
// the calling convention, and a kernel then needs the greater of their counts and not the sum. With
// -rdc=true or -G, every call follows the convention already.
template <class Function>
LANEMALLOC_INLINE Function* far(Function* function) {
#if defined(__CUDA_ARCH__) && !defined(__CUDACC_RDC__) && !defined(__CUDACC_DEBUG__)
  asm volatile("" : "+l"(function));
#endif
  return function;
}

}  // namespace lanemalloc::detail
