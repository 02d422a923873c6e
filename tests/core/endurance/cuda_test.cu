// The long runs on an NVIDIA GPU.
#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>

#include "core/endurance/suite.hpp"

namespace lanemalloc::endurance {

template <class Kernel>
__global__ void count_threads(Kernel kernel, heap_ref ref, u32 count, tally* all) {
  const u32 thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (thread >= count) return;
  const tally own = kernel(ref, thread);
  atomicAdd(&all->operations, own.operations);
  if (own.nulls != 0) atomicAdd(&all->nulls, own.nulls);
  if (own.damaged != 0) atomicAdd(&all->damaged, own.damaged);
  if (own.held_bytes != 0) atomicAdd(&all->held_bytes, own.held_bytes);
}

class cuda_grid {
 public:
  static constexpr int device = test::first_gpu;
  static constexpr u32 threads = 1U << 16;
  static constexpr u64 soak_limit = 512 * mib;
  static constexpr sizes soak_mix = sizes::long_tailed;
  static constexpr u64 soak_operations = 100'000'000;
  static constexpr u32 most_turnovers = ~0U;
  static constexpr u32 fragmentation_rounds = 1000;

  explicit cuda_grid(u32 places) : places_(zeroed<u64>(places)), tally_(zeroed<tally>(1)) {}

  u64* places() { return places_.get(); }

  template <class Kernel>
  tally launch(heap_ref ref, u32 count, Kernel kernel) {
    tally all;
    must(cudaMemset(tally_.get(), 0, sizeof all));
    count_threads<<<(count + 63) / 64, 64>>>(kernel, ref, count, tally_.get());
    must(cudaGetLastError());
    // A copy that waited for the kernel could hold up the calls of other threads.
    must(cudaStreamSynchronize(nullptr));
    must(cudaMemcpy(&all, tally_.get(), sizeof all, cudaMemcpyDeviceToHost));
    return all;
  }

 private:
  template <class T>
  using on_device = std::unique_ptr<T, cudaError_t (*)(void*)>;

  static void must(cudaError_t result) {
    if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorName(result));
  }

  template <class T>
  static on_device<T> zeroed(u32 count) {
    T* memory = nullptr;
    must(cudaMalloc(&memory, count * sizeof(T)));
    must(cudaMemset(memory, 0, count * sizeof(T)));
    return {memory, cudaFree};
  }

  on_device<u64> places_;
  on_device<tally> tally_;
};

INSTANTIATE_TYPED_TEST_SUITE_P(cuda, long_run, cuda_grid, );

}  // namespace lanemalloc::endurance

int main(int argc, char** argv) { return lanemalloc::endurance::run_all(argc, argv); }
