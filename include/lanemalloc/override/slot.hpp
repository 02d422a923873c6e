// How a translation unit asks the host to hand it the heap.
#pragma once

#include <lanemalloc/core/layout/layout.hpp>

namespace lanemalloc::detail {

// Stands for one device variable that is to hold the heap's handle. Constructing it enlists it for
// as long as its binary is loaded, and calls nothing in CUDA. It has no destructor, so that static
// destructors can still launch kernels.
struct slot {
  // Hidden, so that a slot always joins the list of its own binary.
  __attribute__((visibility("hidden"))) slot(const void* device_symbol, u32 device_layout) noexcept;

  const void* symbol;
  u32 layout;
  const slot* next = nullptr;
};

}  // namespace lanemalloc::detail
