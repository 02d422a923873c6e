// Kernels in which the compiler interleaves the copies of the allocator. check-inlined-sites
// expects a site at each line that is marked.
#include <cstdlib>
#include <lanemalloc/heap_ref.hpp>
#include <new>

__global__ void in_a_loop(int** blocks, int count, int rounds) {
  for (int round = 0; round < rounds; ++round, blocks += 3) {
    blocks[0] = static_cast<int*>(malloc(count));  // site
    blocks[1] = new int[count];                    // site
    blocks[2] = new (std::nothrow) int[rounds];    // site
  }
}

__global__ void in_branches(lanemalloc::heap_ref heap, void** blocks, int count, int rounds) {
  for (int round = 0; round < rounds; ++round, blocks += 2) {
    if (blocks[0] == nullptr) {
      blocks[0] = heap.malloc(count);            // site
      blocks[1] = heap.realloc(blocks[1], 512);  // site
    } else {
      blocks[1] = heap.malloc(64);  // site
    }
  }
}
