// Checks every invariant of a heap that no thread is using.
#pragma once

#include <lanemalloc/core/layout/layout.hpp>
#include <string>
#include <vector>

namespace lanemalloc::detail {

// `map` is over metadata that the host can read: the heap's own, or a copy. Returns a line for each
// of the first few faults, so none for a sound heap.
std::vector<std::string> find_faults(heap_map map);

}  // namespace lanemalloc::detail
