// Lets the heap have the memory that the program's other pools hold idle.
//
// cudaFree waits for every kernel of the context. So a pool cannot give way to a kernel that is
// already waiting for the heap to grow, and is asked before the launch instead.
#pragma once

#include "driver/cuda/context.hpp"

namespace lanemalloc::detail {

struct pool {
  void (*release)(int device, void* context);
  void* context;

  bool operator==(const pool&) const = default;
};

// False if the host is out of memory, or if there is no such pool.
bool add_pool(pool added) noexcept;
bool remove_pool(pool removed) noexcept;

// Cheap enough for every launch.
bool has_pools() noexcept;
// For each call of the program's that takes device memory.
void note_allocation() noexcept;

// Both are for the current context. They do nothing during a stream capture, or while kernels go on
// running for seconds, since those may be waiting for the caller.
void release_pools(const device_context& current) noexcept;
void release_pools_if_due(const device_context& current) noexcept;

}  // namespace lanemalloc::detail
