// Openers of a busy cursor open rounds ahead.
#include <gtest/gtest.h>

#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/active_slab_ring.hpp>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

class opening_ahead : public ::testing::TestWithParam<u64> {
 protected:
  static constexpr u32 limit_pages = 8 * cache_pages;
  static constexpr u32 slab_pages = 4;

  // How many slabs the heap has beyond those that the blocks fill.
  static u64 idle_slabs(const test_heap& heap, u64 count) {
    return (used_pages_in(heap.map().header()->page_totals) / slab_pages) - (count / 8);
  }
  // Rounds open ahead only in a heap that has room, and that has learned its limit.
  static void grow(test_heap& heap, u32 pages) {
    give_back(heap, take(heap, 1, u64{pages} * page_bytes));
  }
  static u64 take_in_small_waves(test_heap& heap) {
    constexpr u32 waves = 4;
    constexpr u32 turns = 16;
    simulator::launch(
        {1, waves, waves, GetParam() + 1, false},
        [&](u32) {
          for (u32 turn = 0; turn < turns; ++turn)
            EXPECT_NE(heap.device().malloc(eighth_of_a_slab), nullptr);
        },
        [&] { heap.serve(); });
    EXPECT_EQ(faults(heap), "");
    return u64{waves} * turns;
  }
};
INSTANTIATE_TEST_SUITE_P(seed, opening_ahead, ::testing::Range<u64>(0, seed_count));

TEST_P(opening_ahead, leaves_a_few_slabs_idle_which_serve_other_sizes_before_null) {
  test_heap heap(limit_pages, GetParam());
  grow(heap, limit_pages);
  const u64 count = take_in_small_waves(heap);
  EXPECT_GT(idle_slabs(heap, count), 0U);
  EXPECT_LE(idle_slabs(heap, count), 8U);
  EXPECT_EQ(
      nulls(take(heap, 1, (limit_pages - (((u64{count} / 8) + 2) * slab_pages)) * page_bytes)), 0U);
}

TEST_P(opening_ahead, is_not_done_near_the_limit) {
  test_heap heap(ceiling_pages, GetParam());
  grow(heap, ceiling_pages);
  const u64 count = take_in_small_waves(heap);
  const active_slab_ring<platform, simulator::simulated_ring_slots> ring(
      heap.map(), cursor_id::shared(size_class::of(eighth_of_a_slab), 0));
  EXPECT_EQ(ring.head().claimed_rounds, 0U);
  EXPECT_LE(idle_slabs(heap, count), 1U);
}

}  // namespace
}  // namespace lanemalloc::detail::steps
