// What a heap maps while a whole grid keeps replacing its blocks, with frees and mallocs at once.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <lanemalloc/lanemalloc.hpp>
#include <ostream>

#include "support/cuda.hpp"
#include "support/eventually.hpp"
#include "support/gpu.hpp"

namespace lanemalloc::test::churn {
namespace {

using detail::u32;
using total = unsigned long long;  // as atomicAdd has it

constexpr std::size_t mib = std::size_t{1} << 20;
constexpr u32 threads = 1U << 18;

// Blocks of 16 B to 4 KiB, but for one in `one_in`, which has a quarter to all of `largest_bytes`.
struct size_law {
  u32 one_in;
  u32 largest_bytes;
};
std::ostream& operator<<(std::ostream& out, const size_law& law) {
  return out << "one_in_" << law.one_in << "_up_to_" << law.largest_bytes;
}

struct slot {
  void* block;
  std::size_t bytes;
};

struct grid_state {
  total live_bytes;
  slot slots[threads];
};

__global__ void replace(heap_ref heap, grid_state* state, size_law law, u32 round, u32 steps) {
  const u32 thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  detail::rng random((round * threads) + thread);
  slot own = state->slots[thread];
  const std::size_t had = own.bytes;
  for (u32 step = 0; step < steps; ++step) {
    heap.free(own.block);
    const float at = static_cast<float>(random.below(1024)) / 1024;
    const auto largest = static_cast<float>(law.largest_bytes);
    const bool is_large = random.below(law.one_in) == 0;
    own.bytes = static_cast<std::size_t>(is_large ? largest / exp2f(2 * at) : 16 * exp2f(8 * at));
    own.block = heap.malloc(own.bytes);
  }
  state->slots[thread] = own;
  atomicAdd(&state->live_bytes, total{own.bytes} - had);
}

class gpu_churn : public gpu_test, public testing::WithParamInterface<size_law> {};
INSTANTIATE_TEST_SUITE_P(sizes, gpu_churn,
                         testing::Values(size_law{4096, 16 * mib}, size_law{256, mib},
                                         size_law{64, 4 * mib}));

TEST_P(gpu_churn, leaves_little_more_than_the_peak_mapped_once_it_is_idle) {
  const heap owner;
  grid_state* state = nullptr;
  ASSERT_CUDA(cudaMalloc(&state, sizeof(grid_state)));
  EXPECT_CUDA(cudaMemset(state, 0, sizeof(grid_state)));
  total peak = 0;
  for (u32 round = 0; round < 60; ++round) {
    replace<<<threads / 128, 128>>>(owner.ref(), state, GetParam(), round, round == 0 ? 1 : 16);
    total live = 0;
    EXPECT_CUDA(cudaMemcpy(&live, &state->live_bytes, sizeof live, cudaMemcpyDeviceToHost));
    peak = std::max(peak, live);
  }
  EXPECT_CUDA(cudaFree(state));

  EXPECT_EQ(owner.stats().failed_requests, 0U);
  const std::size_t bound = (peak * 3 / 2) + (128 * mib);
  EXPECT_TRUE(eventually([&] { return owner.stats().mapped_bytes <= bound; }))
      << owner.stats().mapped_bytes << " bytes are mapped, which is over " << bound;
}

}  // namespace
}  // namespace lanemalloc::test::churn
