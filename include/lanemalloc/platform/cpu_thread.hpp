// What a GPU's thread finds in its registers, for a CPU thread that stands in for one.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

struct cpu_thread {
  // Each has x, y and z.
  u32 thread_index[3];
  u32 block_index[3];
  u32 block_size[3];
  u32 grid_size[3];

  void (*rest)(u32 ns);
  u64 (*nanoseconds)();
  void (*sync_block)();
  // Ends the calling thread, and runs no destructor.
  void (*leave)();
};

}  // namespace lanemalloc::detail
