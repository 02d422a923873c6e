// The empty-slab cache, and how idle reclaim takes its slabs back.
#include <gtest/gtest.h>

#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/page_pool.hpp>
#include <lanemalloc/core/slabs/active_slab_ring.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

// Its heap has a limit so far off that a slab in any of the first pages may be cached. A simulated
// lane often reads a stale limit, so not every slab is.
class slab_cache : public ::testing::TestWithParam<u64> {
 protected:
  static constexpr u32 limit_pages = 16 * ceiling_pages;
  static constexpr u64 limit_bytes = u64{limit_pages} * page_bytes;
  static constexpr u32 slab_pages = 4;
  static constexpr u32 ring_size = simulator::simulated_ring_slots;

  // Growing may reclaim cached slabs, so the heap is grown beforehand.
  slab_cache() { give_back(heap_, take(heap_, 1, limit_bytes)); }

  [[nodiscard]] u32 slabs() const {
    return used_pages_in(heap_.map().header()->page_totals) / slab_pages;
  }
  void use_slabs(u32 count) { give_back(heap_, take_slabs(heap_, count)); }

  test_heap heap_{limit_pages, GetParam()};
};
INSTANTIATE_TEST_SUITE_P(seed, slab_cache, ::testing::Range<u64>(0, seed_count));

TEST_P(slab_cache, serves_later_rounds_with_no_new_slab) {
  use_slabs(ring_size);
  const u32 kept = slabs();
  ASSERT_GT(kept, 0U);
  const blocks again = take_slabs(heap_, kept);
  EXPECT_EQ(slabs(), kept);
  give_back(heap_, again);
}

TEST_P(slab_cache, goes_on_after_more_slabs_were_emptied_than_its_ring_holds) {
  use_slabs(3 * ring_size);
  EXPECT_EQ(slabs(), ring_size);
  u32 turns_with_cached_slabs = 0;
  for (u32 turn = 0; turn < 4 * ring_size; ++turn) {
    use_slabs(1);
    if (turn >= ring_size && slabs() != 0) ++turns_with_cached_slabs;
  }
  EXPECT_GT(turns_with_cached_slabs, 0U);
}

TEST_P(slab_cache, serves_other_sizes_before_null) {
  use_slabs(ring_size);
  ASSERT_GT(slabs(), 0U);
  const blocks whole = take(heap_, 1, limit_bytes);
  ASSERT_EQ(nulls(whole), 0U);
  give_back(heap_, whole);
  // The rounds whose cached slabs have been reclaimed are skipped.
  use_slabs(2 * ring_size);
}

TEST_P(slab_cache, keeps_to_a_sixteenth_of_the_limit) {
  test_heap tight(ceiling_pages, GetParam());
  give_back(tight, take(tight, 1, u64{ceiling_pages} * page_bytes));
  give_back(tight, take_slabs(tight, 2 * ring_size));
  EXPECT_LE(used_pages_in(tight.map().header()->page_totals), ceiling_pages / 16);
}

TEST_P(slab_cache, gives_way_to_a_run_that_can_grow_only_in_place) {
  void* const run = take(heap_, 1, page_bytes).front();
  ASSERT_EQ(run, heap_.map().page(0));
  use_slabs(ring_size);
  ASSERT_GT(slabs(), 0U);
  heap_.launch(1, [&](u32) { EXPECT_EQ(heap_.device().realloc(run, limit_bytes), run); });
  EXPECT_EQ(heap_.map().header()->failed_requests, 0U);
  heap_.launch(1, [&](u32) { EXPECT_EQ(heap_.device().realloc(run, 2 * limit_bytes), nullptr); });
  EXPECT_EQ(heap_.map().header()->failed_requests, 1U);
}

TEST_P(slab_cache, is_not_reported_as_live_by_a_failure) {
  use_slabs(ring_size);
  ASSERT_GT(slabs(), 0U);
  ASSERT_EQ(nulls(take(heap_, 1, eighth_of_a_slab)), 0U);
  ASSERT_EQ(nulls(take(heap_, 1, ~u64{0})), 1U);
  EXPECT_EQ(heap_.map().header()->failures.live_bytes, slab_pages * page_bytes);
}

// As when the cache and an opener both post a slab, and an idle reclaim comes between them.
TEST_P(slab_cache, a_second_slab_for_a_reclaimed_round_is_taken_back) {
  give_back(heap_, take(heap_, 1, eighth_of_a_slab));
  give_back(heap_, take(heap_, 1, limit_bytes));
  heap_.launch(1, [&](u32) {
    using source = host_source<platform>;
    using ring = active_slab_ring<platform, ring_size>;
    const size_class of = size_class::of(eighth_of_a_slab);
    const u32 slab = page_pool<platform, source>(heap_.map()).take(slab_pages, false);
    slab_pool<platform, source>(heap_.map()).format(slab, cursor_id::shared(of, 0));
    const ring own(heap_.map(), cursor_id::shared(of, 0));
    EXPECT_EQ(own.post(0, active_slab({slab, of.capacity()}, own.lap(0))).unclaimed().count, 0U);
  });
  EXPECT_EQ(nulls(take(heap_, 1, limit_bytes)), 0U);
}

}  // namespace
}  // namespace lanemalloc::detail::steps
