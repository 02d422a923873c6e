// Joins the steps of the allocator's malloc and free with jumps.
//
// NVIDIA's assembler makes no tail calls, and a function that may call another saves registers on
// the stack even when it does not. An acquire empties the cache that holds them, so those saves
// cost more than the fast path does. allocator.cu therefore has each fast path as a function that
// calls nothing, and whose result is the argument of the function that does the rest.
#pragma once

#include <string>

#include "relink/cubin.hpp"

namespace lanemalloc::detail {

// The allocator, in which each of those functions jumps to the next. It does the same with calls,
// so code for a GPU on which the jumps have not been tried is returned as it is. Throws
// `unreadable_image`.
std::string with_tail_calls(const cubin& allocator);

}  // namespace lanemalloc::detail
