// A simulated heap whose host or card lets it down, and the tools that judge such runs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <lanemalloc/core/layout/layout.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/unit/heap_steps.hpp"
#include "diagnostics/verifier.hpp"
#include "support/simulator/simulated_heap.hpp"

namespace lanemalloc::detail::steps {
namespace {

constexpr u32 threads = 2 * platform::wave_size;

class shortage : public ::testing::TestWithParam<u64> {};
INSTANTIATE_TEST_SUITE_P(seed, shortage, ::testing::Range<u64>(0, seed_count));

// A wait with no end would be reported by the scheduler, as a livelock.
TEST_P(shortage, a_stuck_host_gives_null_and_the_heap_works_when_it_is_back) {
  test_heap heap(ceiling_pages, GetParam());
  heap.set_host_is_stopped(true);
  heap.set_host_is_stuck(true);
  EXPECT_EQ(nulls(take(heap, threads, 400)), threads);
  EXPECT_EQ(heap.host_side().gave_up, 1U);
  EXPECT_EQ(nulls(take(heap, threads, 400)), threads);
  EXPECT_EQ(nulls(take(heap, 1, page_bytes)), 1U);
  EXPECT_EQ(heap.map().header()->failed_requests, (2 * threads) + 1);

  heap.clear_gave_up();
  heap.set_host_is_stuck(false);
  heap.set_host_is_stopped(false);
  // More than the late answers can have brought, so the heap has to ask again.
  EXPECT_EQ(nulls(take(heap, 1, u64{ceiling_pages / 2} * page_bytes)), 0U);
  EXPECT_EQ(nulls(take(heap, threads, 400)), 0U);
  EXPECT_EQ(heap.host_side().gave_up, 0U);
}

TEST_P(shortage, a_card_below_the_limit_gives_null_until_it_has_room) {
  constexpr u32 card_pages = 8;
  test_heap heap(ceiling_pages, GetParam());
  heap.set_card_pages(card_pages);
  EXPECT_EQ(nulls(take(heap, threads, page_bytes)), threads - card_pages);
  EXPECT_EQ(nulls(take(heap, threads, 400)), threads);
  EXPECT_EQ(heap.host_side().mapped_pages, card_pages);

  heap.set_card_pages(ceiling_pages);
  EXPECT_EQ(nulls(take(heap, threads, page_bytes)), 0U);
  EXPECT_EQ(nulls(take(heap, threads, 400)), 0U);
  // A refusal is an answer.
  EXPECT_EQ(heap.host_side().gave_up, 0U);
}

// Grows the heap to its limit, and takes the pages in which an empty slab would be cached.
void grow_and_rule_out_the_cache(test_heap& heap) {
  void* const whole = take(heap, 1, u64{ceiling_pages} * page_bytes).front();
  heap.launch(1, [&](u32) {
    EXPECT_EQ(heap.device().realloc(whole, u64{ceiling_pages / 16} * page_bytes), whole);
  });
}

TEST_P(shortage, slabs_fill_the_holes_below_those_that_an_earlier_burst_left) {
  test_heap heap(ceiling_pages, GetParam());
  grow_and_rule_out_the_cache(heap);
  blocks first = take_slabs(heap, 20);
  const void* const highest = *std::max_element(first.begin(), first.end());
  first.resize(u64{8} * 17);
  give_back(heap, first);

  const blocks second = take_slabs(heap, 17);
  EXPECT_LT(*std::max_element(second.begin(), second.end()), highest);
  EXPECT_EQ(faults(heap), "");
}

TEST_P(shortage, a_block_that_was_in_a_later_page_is_none_of_the_next_slab_in_its_place) {
  test_heap heap(ceiling_pages, GetParam());
  grow_and_rule_out_the_cache(heap);
  const blocks former = take_slabs(heap, 1);
  give_back(heap, former);
  const blocks small = take(heap, 8, 16);
  ASSERT_EQ(*std::min_element(small.begin(), small.end()), former.front());

  heap.launch(6, [&](u32 thread) { heap.device().free(former[2 + thread]); });
  EXPECT_EQ(heap.map().header()->invalid_frees, 6U);
  heap.launch(8, [&](u32 thread) { EXPECT_EQ(heap.device().usable_size(small[thread]), 16U); });
  EXPECT_EQ(faults(heap), "");
}

TEST_P(shortage, a_slab_that_finds_no_room_does_not_raise_the_peak) {
  test_heap heap(pages_per_group, GetParam());
  const blocks pages = take(heap, pages_per_group, page_bytes);
  ASSERT_EQ(nulls(pages), 0U);
  blocks every_other;
  for (void* const block : pages) {
    if (heap.map().offset_of(block) / page_bytes % 2 == 0) every_other.push_back(block);
  }
  give_back(heap, every_other);
  heap.map().header()->peak_pages = pages_per_group / 2;
  heap.set_card_pages(1);  // so that no memory can be moved either

  EXPECT_EQ(nulls(take(heap, 1, u64{120} * 1024)), 1U);
  EXPECT_EQ(heap.map().header()->peak_pages, pages_per_group / 2);
}

TEST_P(shortage, a_few_tiny_blocks_from_many_localities_leave_most_pages_to_other_sizes) {
  constexpr u32 pages = 256;
  constexpr u32 classes = 8;
  test_heap heap(pages, GetParam());
  heap.launch(120 * platform::wave_size, [&](u32 thread) {
    for (u64 index = 1; thread % platform::wave_size == 0 && index <= classes; ++index) {
      EXPECT_NE(heap.device().malloc(index * min_alignment), nullptr);
    }
  });
  EXPECT_EQ(nulls(take(heap, pages / 2, page_bytes)), 0U);
}

TEST_P(shortage, a_long_run_gets_free_memory_moved_though_other_waves_are_refused_meanwhile) {
  constexpr u32 pages = 256;
  constexpr u32 hole_pages = 32;
  test_heap heap(pages, GetParam());
  blocks runs = take(heap, pages / hole_pages, u64{hole_pages} * page_bytes);
  std::ranges::sort(runs);
  give_back(heap, {runs[1], runs[3], runs[5]});
  void* longer = nullptr;
  heap.launch(4 * platform::wave_size, [&](u32 thread) {
    if (thread == 0) longer = heap.device().malloc(u64{3} * hole_pages * page_bytes);
    for (u32 turn = 0; thread != 0 && thread % platform::wave_size == 0 && turn < 2; ++turn) {
      EXPECT_EQ(heap.device().malloc(u64{(3 * hole_pages) + 1} * page_bytes), nullptr);
    }
  });
  EXPECT_NE(longer, nullptr);
  EXPECT_EQ(faults(heap), "");
}

TEST_P(shortage, an_address_above_the_top_in_the_first_group_is_no_block) {
  test_heap heap(ceiling_pages, GetParam());
  heap.set_card_pages(1);
  ASSERT_EQ(take(heap, 1, 16).front(), heap.map().page(0));
  heap.launch(1, [&](u32) {
    for (const u32 page : {1U, pages_per_group - 1, pages_per_group, max_pages}) {
      heap.device().free(heap.map().page(page));
    }
    EXPECT_EQ(heap.device().usable_size(heap.map().page(0)), 16U);
  });
  EXPECT_EQ(heap.map().header()->errors[static_cast<u32>(heap_error_kind::foreign_free)], 4U);
  EXPECT_EQ(faults(heap), "");
}

class two_heaps : public ::testing::TestWithParam<u64> {};
INSTANTIATE_TEST_SUITE_P(seed, two_heaps, ::testing::Range<u64>(0, seed_count));

TEST_P(two_heaps, lanes_of_one_call_each_use_the_heap_that_they_name) {
  test_heap even(ceiling_pages, GetParam());
  test_heap odd(ceiling_pages, GetParam());
  const auto heap_of = [&](u32 thread) -> test_heap& { return thread % 2 == 0 ? even : odd; };
  // A launch runs only its own heap's host, so the other heap has to be grown beforehand.
  give_back(odd, take(odd, 1, u64{ceiling_pages} * page_bytes));

  blocks taken(threads);
  even.launch(threads, [&](u32 thread) { taken[thread] = heap_of(thread).device().malloc(48); });
  for (u32 thread = 0; thread < threads; ++thread) {
    ASSERT_LT(heap_of(thread).map().offset_of(taken[thread]), u64{ceiling_pages} * page_bytes);
    ASSERT_EQ(std::count(taken.begin(), taken.end(), taken[thread]), 1);
  }
  EXPECT_EQ(faults(even) + faults(odd), "");

  even.launch(threads, [&](u32 thread) {
    const test_heap::ref own = heap_of(thread).device();
    EXPECT_EQ(own.usable_size(taken[thread]), 48U);
    own.free(taken[thread]);
    EXPECT_EQ(own.usable_size(taken[thread]), 0U);
  });
  EXPECT_EQ(faults(even) + faults(odd), "");
  EXPECT_EQ(even.map().header()->invalid_frees + odd.map().header()->invalid_frees, 0U);
}

u32 page_of(const test_heap& heap, const void* block) {
  return static_cast<u32>(heap.map().offset_of(block) / page_bytes);
}

// One wave waits for the host, and the other for that wave's growth pass, with its own bound.
TEST(stopped_host, is_waited_for_however_long_it_takes) {
  test_heap heap(ceiling_pages, 0);
  heap.set_host_is_stopped(true);
  blocks taken(2);
  const auto kernel = [&](u32 thread) { taken[thread] = heap.device().malloc(page_bytes); };
  simulator::launch({1, 2, 2, 1, false}, kernel, [&, has_slept = false]() mutable {
    for (int seconds = 0; !has_slept && seconds < 16; ++seconds) platform::pause(1'000'000'000);
    has_slept = true;
    heap.set_host_is_stopped(false);
    heap.serve();
  });
  EXPECT_EQ(nulls(taken), 0U);
  EXPECT_EQ(heap.host_side().gave_up, 0U);
}

TEST(verifier, reports_a_flipped_bitmap_bit) {
  test_heap heap(ceiling_pages, 0);
  void* const block = take(heap, 1, 400).front();
  ASSERT_NE(block, nullptr);
  const u32 slab = page_of(heap, block);
  heap.map().record(slab)->bitmap[0] ^= 1;
  EXPECT_THAT(faults(heap), ::testing::HasSubstr("page " + std::to_string(slab) +
                                                 ": a slab's count is not its live blocks"));
}

TEST(verifier, reports_a_lost_free_page) {
  test_heap heap(ceiling_pages, 0);
  const blocks taken = take(heap, 1, page_bytes);
  ASSERT_EQ(nulls(taken), 0U);
  give_back(heap, taken);
  const u32 page = page_of(heap, taken.front());
  *heap.map().set_word(free_page_set, 0, page / 64) &= ~bit_at(page);
  EXPECT_EQ(faults(heap),
            "page " + std::to_string(page) + ": a page is neither free, decommitted nor used\n");
}

TEST(scheduler, reports_a_deadlock) {
  const auto wait_for_a_lane_that_leaves = [](u32 thread) {
    if (thread == 0) platform::sync(0b11);
  };
  std::string report;
  try {
    simulator::launch({platform::wave_size, 1, 2, 7}, wait_for_a_lane_that_leaves);
  } catch (const std::runtime_error& error) {
    report = error.what();
  }
  EXPECT_EQ(report, "deadlock, with seed 7");
}

// Where each thread's block lies, and the place in which the thread finished.
std::vector<u64> trace_of(u64 seed) {
  test_heap heap(ceiling_pages, seed);
  std::vector<u64> trace(threads);
  u64 finished = 0;
  heap.launch(threads, [&](u32 thread) {
    const u64 offset = heap.map().offset_of(heap.device().malloc(16U << (thread % 4)));
    trace[thread] = (offset * threads) + platform::fetch_add(&finished, u64{1}, order::relaxed);
  });
  return trace;
}

TEST(scheduler, the_seed_alone_decides_a_run) {
  const std::vector<u64> first = trace_of(1);
  EXPECT_NE(trace_of(2), first);
  EXPECT_EQ(trace_of(1), first);
}

}  // namespace
}  // namespace lanemalloc::detail::steps
