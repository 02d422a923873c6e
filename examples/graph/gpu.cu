// The demo on a GPU: the same kernels on lanemalloc and on CUDA's own heap.
#include <chrono>
#include <memory>
#include <stdexcept>

#include "adjacency.hpp"
#include "demo.hpp"

namespace demo {
namespace {

constexpr unsigned block_threads = 256;

// CUDA has no device realloc.
struct cuda_heap {
  LANEMALLOC_HOST_DEVICE static void* realloc(void* block, std::size_t old_bytes,
                                              std::size_t new_bytes) {
    auto* grown = static_cast<std::uint32_t*>(::malloc(new_bytes));
    if (grown == nullptr || block == nullptr) return grown;
    const auto* old = static_cast<const std::uint32_t*>(block);
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a list is full when it grows
    for (std::size_t i = 0; i < old_bytes / sizeof *old; ++i) grown[i] = old[i];
    ::free(block);
    return grown;
  }
  LANEMALLOC_HOST_DEVICE static void free(void* block) { ::free(block); }
};

template <class Heap>
__global__ void build_lists(Heap heap, adjacency_list* lists, std::uint32_t vertices) {
  const std::uint32_t vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex < vertices) lists[vertex] = build_list(heap, vertex, vertices);
}

template <class Heap>
__global__ void free_lists(Heap heap, const adjacency_list* lists, std::uint32_t vertices) {
  const std::uint32_t vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex < vertices) heap.free(lists[vertex].neighbours);
}

// The comparison is made here because cudaMemcpy refuses pointers into CUDA's own heap.
__global__ void count_wrong_lists(const adjacency_list* lists, std::uint32_t vertices,
                                  const std::size_t* offsets, const std::uint32_t* neighbours,
                                  std::uint32_t* wrong) {
  const std::uint32_t vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex >= vertices) return;
  const std::size_t begin = offsets[vertex];
  if (!list_equals(lists[vertex], neighbours + begin, offsets[vertex + 1] - begin)) {
    atomicAdd(wrong, 1U);
  }
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
std::shared_ptr<T> upload(const std::vector<T>& values) {
  T* copy = nullptr;
  check(cudaMalloc(&copy, values.size() * sizeof(T)));
  std::shared_ptr<T> owner(copy, [](T* memory) { cudaFree(memory); });
  check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return owner;
}

template <class Launch>
double milliseconds_of(Launch launch) {
  check(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  launch();
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  const auto elapsed = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::milli>(elapsed).count();
}

template <class Heap>
outcome build_with(Heap heap, const graph& expected) {
  const std::uint32_t vertices = expected.vertices();
  const unsigned blocks = (vertices + block_threads - 1) / block_threads;
  const auto lists = upload(std::vector<adjacency_list>(vertices));
  const auto offsets = upload(expected.offsets);
  const auto neighbours = upload(expected.neighbours);
  const auto wrong = upload(std::vector<std::uint32_t>{0});

  // A kernel's first launch loads its code, which is no part of an allocator's time.
  build_lists<<<1, 1>>>(heap, lists.get(), 0);
  free_lists<<<1, 1>>>(heap, lists.get(), 0);

  outcome result{};
  result.milliseconds =
      milliseconds_of([&] { build_lists<<<blocks, block_threads>>>(heap, lists.get(), vertices); });
  count_wrong_lists<<<blocks, block_threads>>>(lists.get(), vertices, offsets.get(),
                                               neighbours.get(), wrong.get());
  result.milliseconds +=
      milliseconds_of([&] { free_lists<<<blocks, block_threads>>>(heap, lists.get(), vertices); });
  check(cudaMemcpy(&result.wrong_lists, wrong.get(), sizeof(std::uint32_t), cudaMemcpyDefault));
  return result;
}

}  // namespace

std::optional<std::string> find_gpu() {
  cudaDeviceProp properties{};
  if (cudaGetDeviceProperties(&properties, 0) != cudaSuccess) return std::nullopt;
  return properties.name;
}

outcome build_on_gpu(const graph& expected, const lanemalloc::heap& heap) {
  return build_with(lanemalloc_heap{heap.ref()}, expected);
}

outcome build_on_gpu_with_cuda_heap(const graph& expected, std::size_t heap_bytes) {
  check(cudaDeviceSetLimit(cudaLimitMallocHeapSize, heap_bytes));
  return build_with(cuda_heap{}, expected);
}

}  // namespace demo
