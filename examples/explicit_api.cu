// A heap of the program's own: the host owns it, kernels get a heap_ref, and cudaMemcpy takes its
// pointers. CUDA's malloc is left as it is.
#include <cstdio>
#include <cstdlib>
#include <lanemalloc/heap.hpp>
#include <vector>

constexpr unsigned rows = 256;

__device__ unsigned* triangle[rows];

// Row n holds the numbers from 0 to n.
__global__ void make_rows(lanemalloc::heap_ref heap) {
  const unsigned n = threadIdx.x;
  auto* row = static_cast<unsigned*>(heap.malloc((n + 1) * sizeof(unsigned)));
  triangle[n] = row;
  if (row == nullptr) return;
  for (unsigned i = 0; i <= n; ++i) row[i] = i;
}

__global__ void free_rows(lanemalloc::heap_ref heap) { heap.free(triangle[threadIdx.x]); }

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

int main() try {
  check(cudaSetDevice(0));
  const lanemalloc::heap heap(lanemalloc::options().device(0).set("limit", "256 MiB"));
  make_rows<<<1, rows>>>(heap.ref());

  std::vector<unsigned*> pointers(rows);
  std::vector<unsigned> last_row(rows);
  check(cudaMemcpyFromSymbol(pointers.data(), triangle, sizeof triangle));
  check(cudaMemcpy(last_row.data(), pointers.back(), rows * sizeof(unsigned), cudaMemcpyDefault));
  const std::size_t held = heap.stats().live_blocks;

  free_rows<<<1, rows>>>(heap.ref());
  check(cudaDeviceSynchronize());
  const std::size_t left = heap.stats().live_blocks;

  std::printf("the last row ends in %u; %zu blocks were held, %zu are left\n", last_row.back(),
              held, left);
  return last_row.back() == rows - 1 && held == rows && left == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return EXIT_FAILURE;
}
