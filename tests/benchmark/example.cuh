// The least that the header of another allocator holds. This one is CUDA's heap again.
#pragma once

inline void heap_init(size_t bytes) { cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes); }
__device__ inline void* heap_malloc(size_t bytes) { return malloc(bytes); }
__device__ inline void heap_free(void* block) { free(block); }
