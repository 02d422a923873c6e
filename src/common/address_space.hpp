// How many addresses the process may still reserve, under `ulimit -v`.
#pragma once

#include <cstdint>

namespace lanemalloc::detail {

// How much to reserve for a range that could use `wanted` bytes. The program's own memory needs
// addresses too, on the GPU as on the host, so the range takes no more than half of those that are
// left. Where that is too little, it takes the `asked` bytes that the user has named, if any, or
// as nearly that many as can be had.
std::uint64_t affordable_addresses(std::uint64_t wanted, std::uint64_t asked = 0);

}  // namespace lanemalloc::detail
