// The linked allocator does not yield, and the one that `heap_ref` compiles in does. So in a warp
// that uses both on one heap, a lane can be left waiting for another that is not running.
#include <lanemalloc/heap_ref.hpp>

#include "support.hpp"

namespace lanemalloc::test {
namespace {

constexpr unsigned lanes = 32;

__global__ void take_both_ways(heap_ref heap, void** blocks, size_t bytes) {
  if (threadIdx.x % 2 == 0) blocks[threadIdx.x] = heap.malloc(bytes);
  if (threadIdx.x % 2 == 1) blocks[threadIdx.x] = malloc(bytes);
}

__global__ void free_all(void** blocks) { free(blocks[threadIdx.x]); }

using mixed_warp = detached_test;

// The first size waits for a slab, and the second for growth.
TEST_F(mixed_warp, gets_every_block) {
  for (const size_t bytes : {size_t{2000}, size_t{8} << 20}) {
    const block_table table(lanes, bytes);
    take_both_ways<<<1, lanes>>>(device_heap().ref(), table.blocks, bytes);
    EXPECT_EQ(table.nulls(), 0);
    EXPECT_EQ(live_blocks(), lanes);
    free_all<<<1, lanes>>>(table.blocks);
    synchronize();
    EXPECT_EQ(live_blocks(), 0);
  }
}

}  // namespace
}  // namespace lanemalloc::test
