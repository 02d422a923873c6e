// The conformance suite on an NVIDIA GPU.
#include <cuda_runtime.h>

#include <algorithm>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/platform/native.hpp>
#include <stdexcept>
#include <vector>

#include "core/conformance/blocks_suite.hpp"
#include "core/conformance/pressure_suite.hpp"

namespace lanemalloc::conformance {

inline void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorName(result));
}

template <class T>
struct managed_allocator {
  using value_type = T;

  managed_allocator() = default;
  template <class Other>
  explicit managed_allocator(managed_allocator<Other> /*other*/) {}

  static T* allocate(std::size_t count) {
    T* memory = nullptr;
    check(cudaMallocManaged(&memory, count * sizeof(T)));
    return memory;
  }
  static void deallocate(T* memory, std::size_t /*count*/) { cudaFree(memory); }
  bool operator==(managed_allocator /*other*/) const { return true; }
  bool operator!=(managed_allocator /*other*/) const { return false; }
};

template <class Kernel>
__global__ void run_threads(Kernel kernel, heap_ref ref, u32 count) {
  const u32 thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (thread < count) kernel(ref, detail::native_platform(), thread);
}

class cuda_grid {
 public:
  static constexpr u32 threads = 1U << 19;
  static constexpr u64 tight_limit = 128 * mib;
  static constexpr bool needs_gpu = true;
  template <class T>
  using array = std::vector<T, managed_allocator<T>>;

  explicit cuda_grid(u64 limit) : heap_(options().device(test::first_gpu).limit(limit)) {}

  template <class Kernel>
  void launch(u32 count, Kernel kernel) {
    run_threads<<<(count + 127) / 128, 128>>>(kernel, heap_.ref(), count);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    copy_.clear();
  }

  detail::heap_map metadata() {
    const detail::heap_map original(heap_.ref().handle());
    if (copy_.empty()) {
      u32 top = 0;
      check(cudaMemcpy(&top, &original.header()->top, sizeof top, cudaMemcpyDeviceToHost));
      const u64 bytes = detail::metadata_bytes(top);
      copy_.resize(bytes / sizeof(line));
      check(cudaMemcpy(copy_.data(), original.page(0) - bytes, bytes, cudaMemcpyDeviceToHost));
    }
    return detail::heap_map(copy_.data() + copy_.size());
  }

 private:
  struct alignas(detail::line_bytes) line {
    unsigned char bytes[detail::line_bytes];
  };

  heap heap_;
  std::vector<line> copy_;
};

INSTANTIATE_TYPED_TEST_SUITE_P(cuda, blocks, cuda_grid, );
INSTANTIATE_TYPED_TEST_SUITE_P(cuda, pressure, cuda_grid, );

// Lanes that are left apart make every later call alone, which takes many times as long.
struct find_split_waves {
  void** kept;
  u32* is_split;
  bool frees_null;

  template <class Platform>
  LANEMALLOC_INLINE void operator()(heap_ref ref, Platform /*platform*/, u32 thread) const {
    const auto at_first = Platform::active_lanes();
    detail::rng random(thread);
    void* const spare = frees_null ? nullptr : ref.malloc(16);
    for (u32 step = 0; step < 32; ++step) {
      void* const block = ref.malloc(16U << random.below(7));
      // Scattered survivors leave used slabs, in which some lanes of a wave have to try again.
      const bool survives = step == thread % 32;
      if (survives) kept[thread] = block;
      ref.free(survives ? spare : block);
    }
    is_split[thread] = Platform::active_lanes() == at_first ? 0 : 1;
  }
};

TEST(gpu_waves, stay_together_through_growth_and_used_slabs) {
  LANEMALLOC_SKIP_WITHOUT_GPU();
  constexpr u32 threads = 1U << 16;
  for (const bool frees_null : {false, true}) {
    cuda_grid grid(1024 * mib);
    cuda_grid::array<void*> kept(threads);
    cuda_grid::array<u32> is_split(threads);
    grid.launch(threads, find_split_waves{kept.data(), is_split.data(), frees_null});
    EXPECT_EQ(std::count(kept.begin(), kept.end(), nullptr), 0);
    EXPECT_EQ(std::count(is_split.begin(), is_split.end(), 1U), 0) << "frees_null: " << frees_null;
  }
}

}  // namespace lanemalloc::conformance
