// Plain CUDA that uses all that relinking could break. It prints "ok", or what went wrong.
//
// usage: features [FIRST]     FIRST is how the first kernel starts: capture, node or cooperative
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "support/expect.cuh"
#include "support/live_registers.cuh"

constexpr unsigned block = 1024;
constexpr unsigned threads = 500 * block;
constexpr unsigned words_each = 100;

__device__ unsigned* rows[threads];
__device__ unsigned faults;
__device__ int only_for_the_host = 11;
static __device__ int private_to_the_file = 12;
__constant__ unsigned offset = 1;
__managed__ int managed = 13;

struct shape {
  // NOLINTNEXTLINE(modernize-use-equals-default): nvcc ignores __device__ on a defaulted function.
  __device__ virtual ~shape() {}
  __device__ virtual int corners() const = 0;
};
struct square : shape {
  __device__ int corners() const override { return 4; }
};
__device__ shape* kept_shape;

__device__ unsigned thread_index() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

__global__ void take() {
  auto* row = new unsigned[words_each];
  rows[thread_index()] = row;
  for (unsigned i = 0; row != nullptr && i < words_each; ++i) row[i] = thread_index() + i + offset;
}

#ifdef WITH_LAUNCH_BOUNDS
#define BOUNDS __launch_bounds__(block, 2)
#else
#define BOUNDS
#endif

__global__ void BOUNDS give_back() {
  const unsigned* row = rows[thread_index()];
  bool intact = row != nullptr;
  for (unsigned i = 0; intact && i < words_each; ++i)
    intact = row[i] == thread_index() + i + offset;
  if (!intact) atomicAdd(&faults, 1);
  delete[] row;
}

__global__ void keep_registers() {
  if (!lanemalloc::test::registers_survive_the_heap(thread_index())) atomicAdd(&faults, 1);
}

__global__ void make_shape() { kept_shape = new square; }

__global__ void use_shape() {
#ifdef __NVCC__  // clang-tidy does not know this function
  void* aligned = __nv_aligned_device_malloc(10, 4096);
  if (aligned == nullptr || reinterpret_cast<size_t>(aligned) % 4096 != 0) atomicAdd(&faults, 1);
  free(aligned);
#endif
  printf("%d corners, %d, %d\n", kept_shape->corners(), private_to_the_file, managed++);
  delete kept_shape;
}

namespace {

template <class T>
T value_of(const T& symbol) {
  T value{};
  cudaMemcpyFromSymbol(&value, symbol, sizeof(T));  // NOLINT(bugprone-sizeof-expression): any T
  return value;
}

void take_in_a_graph(bool by_capture) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaStreamCreate(&stream);
  if (by_capture) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    take<<<threads / block, block, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
  } else {
    cudaKernelNodeParams launch{};
    launch.func = reinterpret_cast<void*>(take);
    launch.gridDim = threads / block;
    launch.blockDim = block;
    cudaGraphNode_t node = nullptr;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
  }
  cudaGraphExec_t ready = nullptr;
  cudaGraphInstantiateWithFlags(&ready, graph, 0);
  cudaGraphLaunch(ready, stream);
  cudaStreamSynchronize(stream);
}

void hold_rows(const std::string& first, unsigned expected_offset) {
  if (first == "cooperative") {
    cudaLaunchCooperativeKernel(reinterpret_cast<void*>(make_shape), 1, 1, nullptr, 0, nullptr);
    expect(value_of(kept_shape) != nullptr, "a cooperative launch");
  }
  if (first == "capture" || first == "node") {
    take_in_a_graph(first == "capture");
  } else {
    take<<<threads / block, block>>>();
  }
  expect(cudaDeviceSynchronize() == cudaSuccess, "taking blocks");

  unsigned* row = nullptr;
  unsigned word = 0;
  cudaMemcpyFromSymbol(static_cast<void*>(&row), rows, sizeof row);
  cudaMemcpy(&word, row, sizeof word, cudaMemcpyDeviceToHost);
  expect(word == expected_offset, "copying from a block");
  give_back<<<threads / block, block>>>();
  expect(value_of(faults) == 0, "every block");
}

}  // namespace

int main(int argc, char** argv) {
  hold_rows(argc > 1 ? argv[1] : "", 1);

  const unsigned changed = 7;
  cudaMemcpyToSymbol(offset, &changed, sizeof changed);
  hold_rows("capture", changed);

  keep_registers<<<1024, 256>>>();
  expect(value_of(faults) == 0, "values that are live across malloc and free");

  size_t limit = 0;
  cudaDeviceSetLimit(cudaLimitMallocHeapSize, 12345678);
  cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize);
  expect(limit == 12345678, "a late heap size");

  make_shape<<<1, 1>>>();
  use_shape<<<1, 1>>>();
  expect(value_of(faults) == 0 && managed == 14, "a virtual call");
  expect(value_of(only_for_the_host) == 11 && value_of(private_to_the_file) == 12, "variables");

  cudaDeviceReset();
  hold_rows("", 1);
  std::puts("ok");
}
