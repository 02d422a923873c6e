// Holds a heap that no lane is using against the reference.
#pragma once

#include <lanemalloc/core/layout/layout.hpp>

#include "core/model/reference.hpp"

namespace lanemalloc::model {

// Throws if the heap is unsound, or if its blocks or counts are not the reference's.
void audit(detail::heap_map map, const reference& expected);

}  // namespace lanemalloc::model
