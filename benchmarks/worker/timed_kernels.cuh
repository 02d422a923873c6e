// The kernels that call the allocator. A block's key is its thread's index plus `first_key`.
#pragma once

#include "blocks.cuh"
#include "heap.cuh"
#include "live_gauge.cuh"

namespace bench {

constexpr std::uint32_t churn_blocks = 4;

static __global__ void allocate_batch(shape grid, size_picker size_of, std::uint32_t first_key,
                                      void** blocks) {
  const std::uint32_t thread = thread_index();
  if (takes_part(grid, thread)) blocks[thread] = heap::allocate(size_of(first_key + thread));
}

static __global__ void release_batch(shape grid, void* const* blocks) {
  std::uint32_t owner = thread_index();
  if (owner >= grid.threads) return;
  // An odd stride permutes a power of two of threads.
  if (grid.stride != 1) owner = owner * grid.stride & (grid.threads - 1);
  if (takes_part(grid, owner) && blocks[owner] != nullptr) heap::release(blocks[owner]);
}

// A thread owns every `grid.threads`-th of the `live` blocks. A replacement has the size of the
// block before it, and is not touched: at two sizes of heap that would compare only the caches.
static __global__ void replace_some(shape grid, std::uint32_t live, size_picker size_of,
                                    std::uint32_t first_key, std::uint32_t round, void** blocks,
                                    tally* totals) {
  const std::uint32_t thread = thread_index();
  if (thread >= grid.threads) return;
  const std::uint32_t owned = live / grid.threads;
  std::uint32_t random = scramble(round) + thread;
  for (std::uint32_t step = 0; step < grid.steps; ++step) {
    random = scramble(random + step);
    const std::uint32_t place = scale(random, owned) * grid.threads + thread;
    heap::release(blocks[place]);
    blocks[place] = heap::allocate(size_of(first_key + place));
    if (blocks[place] == nullptr) atomicAdd(&totals->nulls, word{1});
  }
}

template <class Gauge>
__global__ void use_scratch(shape grid, size_picker size_of, tally* totals, Gauge gauge) {
  const std::uint32_t thread = thread_index();
  if (!takes_part(grid, thread)) return;
  for (std::uint32_t step = 0; step < grid.steps; ++step) {
    const std::uint32_t key = thread * grid.steps + step;
    const std::uint32_t bytes = size_of(key);
    void* block = heap::allocate(bytes);
    if (block == nullptr) {
      atomicAdd(&totals->nulls, word{1});
      continue;
    }
    gauge.add(bytes);
    mark_ends(block, bytes, key);
    check_ends(block, bytes, key, totals);
    gauge.remove(bytes);
    heap::release(block);
  }
}

struct held_block {
  void* start = nullptr;
  std::uint32_t bytes = 0;
};

// Each step frees the oldest block and allocates another; the last few steps only free.
template <class Gauge>
__global__ void churn(shape grid, size_picker size_of, tally* totals, Gauge gauge) {
  const std::uint32_t thread = thread_index();
  if (!takes_part(grid, thread)) return;
  held_block held[churn_blocks];
  for (std::uint32_t lap = 0; lap < grid.steps + churn_blocks; lap += churn_blocks) {
#pragma unroll  // keeps `held` in registers
    for (std::uint32_t place = 0; place < churn_blocks; ++place) {
      held_block& block = held[place];
      const std::uint32_t key = thread * grid.steps + lap + place;
      if (block.start != nullptr) {
        check_ends(block.start, block.bytes, key - churn_blocks, totals);
        gauge.remove(block.bytes);
        heap::release(block.start);
        block.start = nullptr;
      }
      if (lap + place >= grid.steps) continue;
      block.bytes = size_of(key);
      block.start = heap::allocate(block.bytes);
      if (block.start == nullptr) {
        atomicAdd(&totals->nulls, word{1});
      } else {
        gauge.add(block.bytes);
        mark_ends(block.start, block.bytes, key);
      }
    }
  }
}

}  // namespace bench
