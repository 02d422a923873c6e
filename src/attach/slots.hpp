// Hands the heap to translation units.
#pragma once

#include "driver/cuda/context.hpp"

namespace lanemalloc::detail {

// Writes `handle` to each slot that a launch from this binary can reach, in the current context.
// Returns false, having said why, if that has to be tried again.
bool fill_reachable_slots(const device_context& current, void* handle) noexcept;

}  // namespace lanemalloc::detail
