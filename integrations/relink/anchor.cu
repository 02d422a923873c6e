// Linked with allocator.cu, this makes the linker keep the entry points and work out their stack.

// NOLINTNEXTLINE(bugprone-reserved-identifier): it is CUDA's.
extern "C" __device__ void* __cuda_syscall_aligned_malloc(size_t bytes, size_t alignment);
extern "C" __device__ void lanemalloc_forks(void* first, void* second);

extern "C" __global__ void lanemalloc_anchor(void** blocks, size_t bytes) {
  lanemalloc_forks(blocks, blocks);
  free(blocks[0]);
  blocks[1] = malloc(bytes);
  blocks[2] = __cuda_syscall_aligned_malloc(bytes, bytes);
}
