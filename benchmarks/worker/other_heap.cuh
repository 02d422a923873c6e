// An allocator from outside the project. docs/benchmark.md says what its header defines.
#pragma once

#include <cstdint>

#include "cuda_support.cuh"
#include "workload.hpp"

#include BENCH_OTHER_HEAP

namespace bench::heap {

inline void prepare(const workload& work) {
  heap_init(work.heap_bytes);
  check(cudaDeviceSynchronize());
}

inline std::uint64_t mapped_bytes() { return 0; }

__device__ inline void* allocate(std::uint32_t bytes) { return heap_malloc(bytes); }
__device__ inline void release(void* block) { heap_free(block); }

#ifdef HEAP_HAS_REALLOC
__device__ inline void* resize(void* block, std::uint32_t bytes) {
  return heap_realloc(block, bytes);
}
#endif

}  // namespace bench::heap
