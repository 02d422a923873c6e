// The host's owner of a heap, which ties together its memory, its link and its threads.
#pragma once

#include <lanemalloc/heap.hpp>

#include "heap/block_cache.hpp"
#include "heap/option_table.hpp"

namespace lanemalloc::detail {

// `device` is a CUDA ordinal, an `amd_device`, `default_device` or `host_device`.
heap_owner* make_owner(int device, const settings& chosen);

// For a heap that this binary has made.
block_cache& cache_of(const heap& made);

}  // namespace lanemalloc::detail
