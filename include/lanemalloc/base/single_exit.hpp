// Keeps the branches of an inlined operation from becoming branches of its caller.
//
// A compiler sends each way out of inlined code straight to where the caller goes next, so a call
// at the end of a program's loop gives that loop many back edges. Such loops make a fault in ptxas
// more likely, as in the generated programs 65 and 66. docs/drop-in.md describes it.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// Every path that gets here goes on from one place. It makes no instruction.
LANEMALLOC_INLINE void single_exit() {
#ifdef LANEMALLOC_NVPTX
  asm volatile("");
#endif
}

LANEMALLOC_INLINE void* single_exit(void* result) {
  single_exit();
  return result;
}

}  // namespace lanemalloc::detail
