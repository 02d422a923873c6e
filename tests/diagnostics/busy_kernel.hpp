// A kernel that goes on allocating while the host does something else.
#pragma once

#include <cuda_runtime_api.h>

#include <lanemalloc/heap_ref.hpp>

namespace lanemalloc::diagnostics {

struct busy_plan {
  unsigned blocks;  // of 128 threads
  unsigned steps;
  bool frees;
  const volatile int* gate;  // if not null, setting it ends the kernel early
};

void keep_busy(heap_ref heap, busy_plan plan, cudaStream_t stream);
// How many of its blocks have been null or overwritten. Waits for the default stream.
unsigned busy_faults();

}  // namespace lanemalloc::diagnostics
