// CUDA's side of a program that also has target regions: the drop-in, and the explicit heaps.
#include <lanemalloc/device_heap.hpp>
#include <lanemalloc/lanemalloc.hpp>

extern "C" {
void expect(int holds, const char* condition, const char* file, int line);
void make_rows(int device, int** rows, int count);
void free_rows(int device, int** rows, int count);
}
#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)

namespace {

constexpr int blocks = 400;
constexpr int threads = 256;
constexpr int count = blocks * threads;

__device__ int own_row() { return static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x); }

__global__ void release(int** rows) { free(rows[own_row()]); }

__global__ void allocate(lanemalloc::heap_ref heap, int** rows) {
  int* const cells = rows[own_row()] = static_cast<int*>(heap.malloc(400));
  if (cells != nullptr) cells[0] = cells[99] = own_row();
}

}  // namespace

extern "C" void share_with_cuda() {
  const lanemalloc::process_heap shared;
  auto** const rows = static_cast<int**>(shared.malloc(count * sizeof(int*)));
  EXPECT(rows != nullptr);

  make_rows(0, rows, count);
  EXPECT(lanemalloc::device_heap().stats().live_blocks == count);
  release<<<blocks, threads>>>(rows);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  EXPECT(lanemalloc::device_heap().stats().live_blocks == 0);
  allocate<<<blocks, threads>>>(lanemalloc::device_heap().ref(), rows);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  free_rows(0, rows, count);

  const lanemalloc::heap arena;
  for (int round = 0; round < 3; ++round) {
    const lanemalloc::scoped_heap scope(arena);
    allocate<<<blocks, threads>>>(scope.ref(), rows);
    EXPECT(cudaDeviceSynchronize() == cudaSuccess && arena.stats().live_blocks == count);
  }

  allocate<<<blocks, threads>>>(shared.ref(), rows);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && arena.stats().live_blocks == 0);
  for (int row = 0; row < count; ++row) EXPECT(rows[row] != nullptr && rows[row][99] == row);
  shared.free(rows[0]);
  EXPECT(shared.stats().live_blocks == count && shared.verify().empty());
}
