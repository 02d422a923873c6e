#include <cuda_runtime.h>

#include <algorithm>

#include "diagnostics/busy_kernel.hpp"
#include "diagnostics/kernels.hpp"
#include "support/gpu.hpp"

namespace lanemalloc::diagnostics {
namespace {

constexpr unsigned block_threads = 128;

__global__ void carry_out_all(heap_ref heap, order* orders, std::size_t count) {
  const std::size_t thread = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (thread < count) carry_out(heap, orders[thread]);
}

__device__ unsigned faults;

__global__ void allocate_on(heap_ref heap, busy_plan plan) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  for (unsigned step = 0; step < plan.steps && (plan.gate == nullptr || *plan.gate == 0); ++step) {
    const unsigned words = 4U << ((thread + step) % 12);
    void* const block = heap.malloc(words * sizeof(unsigned));
    auto* const marks = static_cast<volatile unsigned*>(block);
    if (block != nullptr) marks[0] = marks[words - 1] = thread;
    __nanosleep(20'000);
    if (block == nullptr || marks[0] != thread || marks[words - 1] != thread) atomicAdd(&faults, 1);
    if (plan.frees) heap.free(block);
  }
}

}  // namespace

void keep_busy(heap_ref heap, busy_plan plan, cudaStream_t stream) {
  allocate_on<<<plan.blocks, block_threads, 0, stream>>>(heap, plan);
}

unsigned busy_faults() {
  unsigned count = 0;
  return cudaMemcpyFromSymbol(&count, faults, sizeof count) == cudaSuccess ? count : ~0U;
}

int tested_device() { return test::first_gpu; }

// The orders stay in host memory, so that this works on a card that has none left.
bool try_to_run(heap_ref heap, std::vector<order>& orders) {
  if (orders.empty()) return true;
  const std::size_t bytes = orders.size() * sizeof(order);
  order* shared = nullptr;
  if (cudaMallocHost(&shared, bytes) != cudaSuccess) return false;
  std::copy(orders.begin(), orders.end(), shared);
  const auto blocks = static_cast<unsigned>((orders.size() + block_threads - 1) / block_threads);
  carry_out_all<<<blocks, block_threads>>>(heap, shared, orders.size());
  if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) return false;
  std::copy_n(shared, orders.size(), orders.begin());
  return cudaFreeHost(shared) == cudaSuccess;
}

bool copy_to_host(void* to, const void* from, std::size_t bytes) {
  return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost) == cudaSuccess;
}

}  // namespace lanemalloc::diagnostics
