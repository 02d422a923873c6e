// The address ranges of this binary's heaps on AMD GPUs. Neither HIP nor the runtime can tell them.
#pragma once

#include <cstddef>

#include "driver/driver.hpp"

namespace lanemalloc::detail::hsa {

struct heap_range {
  int device = 0;            // an `amd_device`
  device_address start = 0;  // zero stands for no range
  std::size_t bytes = 0;
};

// Any thread may call these. None waits for kernels.
void list_heap(const heap_range& range);
void unlist_heap(device_address start) noexcept;
heap_range heap_at(const void* address) noexcept;

}  // namespace lanemalloc::detail::hsa
