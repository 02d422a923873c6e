#include "block_kernels.cuh"
#include "support/live_registers.cuh"

namespace lanemalloc::test {
namespace {

__device__ unsigned losses;

__global__ void keep_registers() {
  if (!registers_survive_the_heap((blockIdx.x * blockDim.x) + threadIdx.x)) atomicAdd(&losses, 1);
}

}  // namespace

unsigned threads_that_lose_registers() {
  keep_registers<<<1024, threads_per_block>>>();
  unsigned count = ~0U;
  cudaMemcpyFromSymbol(&count, losses, sizeof count);
  return count;
}

block_kernels unit_without_flags() { return local_kernels(); }

}  // namespace lanemalloc::test
