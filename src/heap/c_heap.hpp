// What the C API's handle points to.
#pragma once

#include <lanemalloc/lanemalloc.h>

#include <lanemalloc/heap.hpp>
#include <memory>

struct lanemalloc_heap {
  const lanemalloc::heap& heap;
  // Null if the heap is the library's own. Destroying the handle then does nothing.
  std::unique_ptr<lanemalloc::heap> owned;
};
