// Launches on a simulated heap, for tests that drive one step by step.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "diagnostics/verifier.hpp"
#include "support/simulator/simulated_heap.hpp"

namespace lanemalloc::detail::steps {

// One wave size, since each costs a compilation of the allocator. The conformance suite has both.
using platform = simulator::wave32;
using test_heap = simulator::simulated_heap<platform>;
using blocks = std::vector<void*>;

constexpr u32 ceiling_pages = 128;
constexpr u64 seed_count = 3;

inline std::string faults(const test_heap& heap) {
  std::string all;
  for (const std::string& fault : find_faults(heap.map())) all += fault + '\n';
  return all;
}

inline blocks take(test_heap& heap, u32 count, u64 bytes) {
  blocks taken(count);
  heap.launch(count, [&](u32 thread) { taken[thread] = heap.device().malloc(bytes); });
  EXPECT_EQ(faults(heap), "");
  return taken;
}

inline void give_back(test_heap& heap, const blocks& taken) {
  heap.launch(static_cast<u32>(taken.size()),
              [&](u32 thread) { heap.device().free(taken[thread]); });
  EXPECT_EQ(faults(heap), "");
  EXPECT_EQ(heap.map().header()->invalid_frees, 0U);
}

inline u64 nulls(const blocks& taken) {
  return static_cast<u64>(std::count(taken.begin(), taken.end(), nullptr));
}

constexpr u64 eighth_of_a_slab = u64{32} * 1024;

// One after another, so that there are no races to decide where they lie.
inline blocks take_slabs(test_heap& heap, u32 count) {
  blocks taken(u64{8} * count);
  heap.launch(1, [&](u32) {
    for (void*& block : taken) block = heap.device().malloc(eighth_of_a_slab);
  });
  EXPECT_EQ(nulls(taken), 0U);
  return taken;
}

}  // namespace lanemalloc::detail::steps
