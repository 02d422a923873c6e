// Kernels that do nothing but call malloc and free, whose registers `check` counts.

#include <cstdlib>

__global__ void allocate_and_free(unsigned bytes) {
  auto* const block = static_cast<volatile char*>(malloc(bytes));
  if (block != nullptr) *block = 1;
  free(const_cast<char*>(block));
}

__global__ void replace(void** blocks, const size_t* bytes) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  free(blocks[thread]);
  blocks[thread] = malloc(bytes[thread]);
}

__global__ void repeat(int times, size_t bytes) {
  for (int done = 0; done < times; ++done) free(malloc(bytes));
}
