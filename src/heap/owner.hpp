// A heap as the host has it: all the parts of the runtime put together.
#pragma once

#include <lanemalloc/heap.hpp>

#include "heap/option_table.hpp"

namespace lanemalloc::detail {

// `device` is a CUDA ordinal, an `amd_device`, `default_device` or `host_device`.
heap_owner* make_owner(int device, const settings& chosen);

}  // namespace lanemalloc::detail
