// The counts of a tracked heap, under lanes that come and go.
#include <gtest/gtest.h>

#include <lanemalloc/core/layout/site_table.hpp>
#include <memory>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

class sites : public ::testing::TestWithParam<u64> {
 protected:
  static constexpr u32 limit_pages = 1024;
  static constexpr u32 threads = 96;

  struct with_tags {
    site_table table;
    u32 tags[2 * limit_pages * max_blocks_per_slab];
  };

  sites() {
    memory_->table.keys[no_site] = memory_->table.keys[other_sites] = ~u64{0};
    memory_->table.tag_shift = is_checked() ? checked_tag_shift : plain_tag_shift;
    heap_.map().header()->sites = &memory_->table;
  }

  static bool is_checked() { return GetParam() % 2 != 0; }

  [[nodiscard]] test_heap::ref called_by(u64 caller) const {
    const u32 flags = heap_handle::tracked | (is_checked() ? heap_handle::checked : 0);
    return test_heap::ref(heap_.map().page(0) + flags, caller);
  }

  [[nodiscard]] site_counters of(u64 caller) const {
    site_counters sum{};
    for (u32 place = 0; place < site_counter_count; ++place) {
      if (site_key(memory_->table.keys[site_at(place)]).caller() != caller) continue;
      const site_counters& each = memory_->table.counters[place];
      sum.blocks += each.blocks;
      sum.bytes += each.bytes;
      sum.freed_blocks += each.freed_blocks;
      sum.freed_bytes += each.freed_bytes;
      sum.failures += each.failures;
    }
    return sum;
  }

  std::unique_ptr<with_tags> memory_ = std::make_unique<with_tags>();
  test_heap heap_{limit_pages, GetParam(), is_checked()};
  blocks held_ = blocks(threads);
};
INSTANTIATE_TEST_SUITE_P(seed, sites, ::testing::Range<u64>(0, 4));

TEST_P(sites, count_each_lane_once_whatever_its_neighbours_ask_and_free) {
  heap_.launch(threads, [&](u32 own) {
    const u64 bytes = own % 8 == 7 ? impossible_bytes : 1 + (own % 5 * 300);
    held_[own] = called_by(1 + (own % 2)).malloc(bytes);
  });
  EXPECT_EQ(of(1).blocks, 48U);
  EXPECT_EQ(of(2).blocks, 36U);
  EXPECT_EQ(of(2).failures, 12U);
  EXPECT_GE(of(1).bytes, 48U * 550);

  // Each block is freed by two lanes at once.
  heap_.launch(2 * threads, [&](u32 own) { called_by(0).free(held_[own / 2]); });
  for (const u64 caller : {1, 2}) {
    EXPECT_EQ(of(caller).freed_blocks, of(caller).blocks);
    EXPECT_EQ(of(caller).freed_bytes, of(caller).bytes);
  }
}

TEST_P(sites, are_counted_alike_by_the_short_path_which_refuses_all_that_is_unusual) {
  if (is_checked()) GTEST_SKIP() << "it is for unchecked heaps";
  using recorder = site_recorder<platform>;
  const test_heap::ref untracked = heap_.device();
  u32 short_ones = 0;
  heap_.launch(
      threads,
      [&](u32 own) {
        const u64 bytes = own % 8 == 7 ? u64{3} * page_bytes : 48;
        held_[own] = untracked.malloc(bytes);
        if (recorder::try_note_malloc(heap_.map(), held_[own], 1)) {
          __atomic_fetch_add(&short_ones, bytes == 48 ? 1 : threads, __ATOMIC_RELAXED);
        } else {
          recorder::note_malloc(heap_.map(), held_[own], bytes, 1);
        }
      },
      1);
  EXPECT_TRUE(short_ones > 0 && short_ones < threads) << short_ones;
  EXPECT_EQ(of(1).blocks, threads);
  EXPECT_EQ(of(1).bytes, (u64{84} * 48) + (u64{12} * 3 * page_bytes));

  heap_.launch(threads, [&](u32 own) {
    auto* const block = static_cast<char*>(held_[own]);
    for (const void* each : {block + 1, block + 16, reinterpret_cast<char*>(&own), block, block}) {
      if (!recorder::try_note_free(heap_.map(), each)) recorder::note_free(heap_.map(), each, 0);
    }
  });
  EXPECT_EQ(of(1).freed_blocks, threads);
  EXPECT_EQ(of(1).freed_bytes, of(1).bytes);
}

TEST_P(sites, follow_runs_that_are_narrowed_or_resized) {
  heap_.launch(4, [&](u32 own) {
    void* block = called_by(1).aligned_alloc(u64{4} * page_bytes, u64{6} * page_bytes);
    block = called_by(2).realloc(block, u64{3} * page_bytes);
    held_[own] = called_by(2).realloc(block, u64{5} * page_bytes);
  });
  const u64 live = of(1).bytes + of(2).bytes - of(1).freed_bytes - of(2).freed_bytes;
  EXPECT_EQ(live, 4 * held_bytes<host_platform>(heap_.map(), held_[0]));
  EXPECT_GE(live, u64{4} * 5 * page_bytes);

  heap_.launch(32, [&](u32 own) { test_heap::maintenance(heap_.map()).reset(own, 32); });
  for (const u64 caller : {1, 2}) EXPECT_EQ(of(caller).freed_bytes, of(caller).bytes);
}

}  // namespace
}  // namespace lanemalloc::detail::steps
