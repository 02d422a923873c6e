// A caller is a word that the host can turn into a line of source, or zero. On the CPU it is an
// address in the code. On an NVIDIA GPU the high half is a stamp, which stands for some code that
// was loaded, and the low half is part of an address in that code, or zero.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// Code is compiled with this, and relink/stamps.cpp replaces it.
constexpr u32 blank_stamp = 0x7e9d53b7;
constexpr u32 stamp_count = 1U << 23;

}  // namespace lanemalloc::detail
