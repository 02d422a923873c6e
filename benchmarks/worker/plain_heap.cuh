// Plain malloc and free: CUDA's heap, or lanemalloc's where the drop-in is linked.
#pragma once

#include <cstdlib>

#include "cuda_support.cuh"
#include "workload.hpp"

#ifdef BENCH_LANEMALLOC
#include <lanemalloc/device_heap.hpp>
// The flags include this too, but clang-tidy does not see them, and CUDA has no device realloc.
#include <lanemalloc/override/drop_in.hpp>
#endif

namespace bench::heap {

// The drop-in accepts this size and ignores it; its limit comes from LANEMALLOC_LIMIT.
inline void prepare(const workload& work) {
  check(cudaDeviceSetLimit(cudaLimitMallocHeapSize, work.heap_bytes));
}

inline std::uint64_t mapped_bytes() {
#ifdef BENCH_LANEMALLOC
  return lanemalloc::device_heap().stats().mapped_bytes;
#else
  return 0;
#endif
}

__device__ inline void* allocate(std::uint32_t bytes) { return malloc(bytes); }
__device__ inline void release(void* block) { free(block); }

#ifdef BENCH_LANEMALLOC
#define HEAP_HAS_REALLOC
__device__ inline void* resize(void* block, std::uint32_t bytes) { return realloc(block, bytes); }
#endif

}  // namespace bench::heap
