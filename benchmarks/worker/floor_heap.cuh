// The floor is no allocator. A warp advances a pointer around a ring with one atomic add, and free
// does nothing, which leaves the cost of the launch, of one shared update and of the workload.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>

#include "cuda_support.cuh"
#include "workload.hpp"

namespace bench::heap {

constexpr unsigned ring_count = 128;

struct alignas(128) ring_position {
  unsigned long long bytes;
};

struct ring_memory {
  char* start;
  std::uint64_t ring_bytes;  // a power of two
};

// Only a worker's one source file includes this.
static __device__ ring_position positions[ring_count];
static __device__ ring_memory rings;

inline void prepare(const workload& work) {
  ring_memory memory{nullptr, 16};
  while (2 * memory.ring_bytes * ring_count <= work.heap_bytes) memory.ring_bytes *= 2;
  // A block that starts at the end of the last ring runs on into the padding.
  check(cudaMalloc(&memory.start, memory.ring_bytes * ring_count + work.grid.max_bytes));
  check(cudaMemcpyToSymbol(rings, &memory, sizeof memory));
}

inline std::uint64_t mapped_bytes() { return 0; }

__device__ inline void* allocate(std::uint32_t bytes) {
  const auto callers = cooperative_groups::coalesced_threads();
  const unsigned last = callers.size() - 1;
  const unsigned ring = blockIdx.x % ring_count;
  const std::uint32_t rounded = (bytes + 15) / 16 * 16;
  const std::uint32_t before = cooperative_groups::exclusive_scan(callers, rounded);
  unsigned long long position = 0;
  if (callers.thread_rank() == last) position = atomicAdd(&positions[ring].bytes, before + rounded);
  position = callers.shfl(position, static_cast<int>(last)) + before;
  return rings.start + ring * rings.ring_bytes + (position & (rings.ring_bytes - 1));
}

__device__ inline void release(void*) {}

}  // namespace bench::heap
