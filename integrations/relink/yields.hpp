// Takes the yields out of the allocator's machine code. unyielding_platform.cuh gives the reason.
#pragma once

#include <string>

#include "relink/cubin.hpp"

namespace lanemalloc::detail {

// The allocator, with a NOP for each YIELD. Throws `unreadable_image`.
std::string without_yields(const cubin& allocator);

// The same for a program that NVIDIA's linker has joined to the allocator. Its own functions keep
// their yields, which its spin locks need.
std::string without_allocators_yields(const cubin& program);

}  // namespace lanemalloc::detail
