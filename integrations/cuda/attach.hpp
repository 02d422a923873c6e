// Attaching: making sure that the current device has a heap, and that kernels can find it.
#pragma once

#include "attach/heap_table.hpp"

namespace lanemalloc::detail {

// Makes the context if the launch would. Once attached, it only compares the context and the epoch
// with those that the thread last saw. If it fails, the launch goes ahead and malloc returns NULL.
void attach_before_launch() noexcept;

// The same without the short cut. Returns the heap, or null with `why` set.
heap* attach(failure_text& why) noexcept;

}  // namespace lanemalloc::detail
