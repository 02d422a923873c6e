// A lane that searches a slab may claim the very block that another has reserved there.
#include <gtest/gtest.h>

#include <algorithm>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

class clash : public ::testing::TestWithParam<u32> {};
// Each fast path: of lanes that go apart, and of a full wave.
INSTANTIATE_TEST_SUITE_P(lanes, clash, ::testing::Values(1U, 32U));

TEST_P(clash, sends_a_fast_path_to_another_block) {
  constexpr u64 bytes = 64;
  test_heap heap(ceiling_pages, 0);
  // The first calls grow the heap, and so do not use the fast path's slab.
  take(heap, GetParam(), bytes);
  const blocks first = take(heap, GetParam(), bytes);
  const u64 next = heap.map().offset_of(*std::ranges::max_element(first)) + bytes;
  const auto slab = static_cast<u32>(next / page_bytes);
  const auto index = static_cast<u32>(next % page_bytes / bytes);
  u32& word = *heap.map().bitmap_word(slab, index / 32);
  const u32 bit = 1U << (index % 32);

  word |= bit;
  blocks second(GetParam());
  heap.launch(GetParam(), [&](u32 thread) { second[thread] = heap.device().malloc(bytes); });
  word &= ~bit;

  EXPECT_EQ(nulls(second), 0U);
  EXPECT_EQ(std::ranges::count(second, heap.map().page(slab) + (index * bytes)), 0);
  EXPECT_EQ(faults(heap), "");
}

}  // namespace
}  // namespace lanemalloc::detail::steps
