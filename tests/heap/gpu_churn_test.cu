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
constexpr u32 most_slots = 16;  // of a thread

// Blocks of 16 B to 4 KiB, but for one in `one_in`, which has a quarter to all of `largest_bytes`.
struct size_law {
  u32 one_in;
  u32 largest_bytes;
  u32 slots = 1;  // the blocks that a thread holds
};
std::ostream& operator<<(std::ostream& out, const size_law& law) {
  return out << "one_in_" << law.one_in << "_up_to_" << law.largest_bytes << "_in_" << law.slots;
}

struct slot {
  void* block;
  std::size_t bytes;
};

struct grid_state {
  total live_bytes;
  slot slots[most_slots][threads];
};

__global__ void replace(heap_ref heap, grid_state* state, size_law law, u32 round, u32 steps) {
  const u32 thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  detail::rng random((round * threads) + thread);
  total change = 0;
  for (u32 step = 0; step < steps; ++step) {
    slot& own = state->slots[round == 0 ? step : random.below(law.slots)][thread];
    heap.free(own.block);
    change -= own.bytes;
    const float at = static_cast<float>(random.below(1024)) / 1024;
    const auto largest = static_cast<float>(law.largest_bytes);
    const bool is_large = random.below(law.one_in) == 0;
    own.bytes = static_cast<std::size_t>(is_large ? largest / exp2f(2 * at) : 16 * exp2f(8 * at));
    own.block = heap.malloc(own.bytes);
    change += own.bytes;
  }
  atomicAdd(&state->live_bytes, change);
}

class gpu_churn : public gpu_test, public testing::WithParamInterface<size_law> {};
INSTANTIATE_TEST_SUITE_P(sizes, gpu_churn,
                         testing::Values(size_law{4096, 16 * mib}, size_law{256, mib},
                                         size_law{64, 4 * mib}, size_law{256, 2 * mib, 4},
                                         size_law{1024, 4 * mib, most_slots}));

TEST_P(gpu_churn, leaves_little_more_than_the_peak_mapped_once_it_is_idle) {
  const heap owner;
  grid_state* state = nullptr;
  ASSERT_CUDA(cudaMalloc(&state, sizeof(grid_state)));
  EXPECT_CUDA(cudaMemset(state, 0, sizeof(grid_state)));
  total peak = 0;
  for (u32 round = 0; round < 60; ++round) {
    const u32 steps = round == 0 ? GetParam().slots : 16;
    replace<<<threads / 128, 128>>>(owner.ref(), state, GetParam(), round, steps);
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
