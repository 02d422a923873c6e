// Plain CUDA that never names lanemalloc and sets no heap size: 500,000 threads each hold 400 B.
//
//   nvcc drop_in.cu $(lanemalloc flags) -o drop_in
//
// Without the flags it runs on CUDA's 8 MiB heap, and most threads get NULL.
#include <cstdio>
#include <cstdlib>

constexpr int threads = 500000;
constexpr int values_each = 100;

__device__ int* held[threads];
__device__ int null_blocks;
__device__ int wrong_values;

__global__ void take_and_fill() {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= threads) return;
  int* values = static_cast<int*>(malloc(values_each * sizeof(int)));
  held[thread] = values;
  if (values == nullptr) {
    atomicAdd(&null_blocks, 1);
    return;
  }
  for (int i = 0; i < values_each; ++i) values[i] = static_cast<int>(thread) * values_each + i;
}

__global__ void check_and_free() {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= threads || held[thread] == nullptr) return;
  for (int i = 0; i < values_each; ++i) {
    if (held[thread][i] != static_cast<int>(thread) * values_each + i) atomicAdd(&wrong_values, 1);
  }
  free(held[thread]);
}

int main() {
  take_and_fill<<<(threads + 255) / 256, 256>>>();
  check_and_free<<<(threads + 255) / 256, 256>>>();

  int nulls = 0;
  int wrong = 0;
  cudaMemcpyFromSymbol(&nulls, null_blocks, sizeof nulls);
  cudaMemcpyFromSymbol(&wrong, wrong_values, sizeof wrong);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return EXIT_FAILURE;
  }
  std::printf("%d threads held 400 bytes each: %d NULLs, %d wrong values\n", threads, nulls, wrong);
  return nulls == 0 && wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
