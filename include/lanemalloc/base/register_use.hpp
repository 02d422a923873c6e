// Keeps the allocator's rare paths from costing every kernel registers.
//
// NVIDIA's assembler gives a kernel the registers of its deepest chain of calls: what each function
// holds across a call, plus what the last one uses. So a rare path is small outlined steps, and
// what has to last from one step to the next waits on the stack. The common paths never touch it.
// Elsewhere all of this does nothing.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// Returns `value`, hiding its origin from the compiler. The compiler would otherwise hoist whatever
// depends on it above loops and calls, and hold the results in registers.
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

// Forces these objects onto the stack, to be reloaded after every call and atomic operation.
template <class First, class... Rest>
LANEMALLOC_INLINE void force_to_stack([[maybe_unused]] const First& first, const Rest&... rest) {
#ifdef LANEMALLOC_NVPTX
  asm volatile("" : : "l"(&first) : "memory");
#endif
  if constexpr (sizeof...(rest) != 0) force_to_stack(rest...);
}

// Spills a value of the fast path to the stack for the duration of a rare `call` only.
template <class T, class Call>
LANEMALLOC_INLINE void spill_around(T& value, Call call) {
  T copy = value;
  force_to_stack(copy);
  call();
  value = copy;
}

// Hides a function's address from the compiler. An indirect call follows the calling convention, so
// a kernel needs the larger of the two register counts and not their sum. With -rdc=true or -G,
// every call follows the convention already.
template <class Function>
LANEMALLOC_INLINE Function* far(Function* function) {
#if defined(__CUDA_ARCH__) && !defined(__CUDACC_RDC__) && !defined(__CUDACC_DEBUG__)
  asm volatile("" : "+l"(function));
#endif
  return function;
}

}  // namespace lanemalloc::detail
