// Keeps each inlined allocation tied to the line that made it. The default drop-in includes this,
// so it has to be C++11.
//
// PTX names an inlined call by its place in the source, which all copies of a function share, and
// the assembler takes that to mean the copy that was named last. The blocks of two copies may be
// interleaved, as they often are in a loop. So a heap_ref takes its caller's stamp on entry, and
// each function between that and the program names its own copy again.
#pragma once

// Returns the result of a call, after a statement at the same place that makes no instruction.
#ifdef __CUDA_ARCH__
#define LANEMALLOC_FORWARD(...) \
  asm volatile("");             \
  return __VA_ARGS__
#else
#define LANEMALLOC_FORWARD(...) return __VA_ARGS__
#endif
