// How far ahead a heap may grow, and when it gets a budget.
#include <gtest/gtest.h>

#include <initializer_list>
#include <lanemalloc/core/pages/page_budget.hpp>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

class page_budget_review : public ::testing::Test {
 protected:
  // A heap as it was when it grew, in MiB.
  struct growth {
    u32 live;
    u32 backed;
  };

  // The heap is mapped beforehand, so that the test makes every review itself.
  page_budget_review() {
    give_back(heap_, take(heap_, 1, u64{all_pages} * page_bytes));
    header().peak_live_pages = 0;
  }

  // Reviews each growth in one kernel. Returns how far ahead that kernel may then grow.
  u32 most_ahead_after(std::initializer_list<growth> growths) {
    u32 most_ahead = 0;
    heap_.launch(1, [&](u32) {
      for (const growth& each : growths) {
        for (; live_ < each.live; live_ += 4) EXPECT_NE(heap_.device().malloc(4 << 20), nullptr);
        page_budget<platform>::review(heap_.map(), wave<platform>::active(), header().top,
                                      each.backed * mib_pages, 0);
      }
      most_ahead = page_budget<platform>(heap_.map()).most_ahead();
    });
    return most_ahead;
  }

  [[nodiscard]] control& header() const { return *heap_.map().header(); }
  [[nodiscard]] u32 peak() const { return header().peak_live_pages; }
  [[nodiscard]] u32 usual_most() const { return (peak() * 4 / 3) + (96 * mib_pages); }
  [[nodiscard]] u32 filling_most() const { return (peak() * 3 / 2) + (192 * mib_pages); }
  [[nodiscard]] bool has_budget() const { return header().budget_complement != 0; }

  static constexpr u32 mib_pages = (1U << 20) / page_bytes;

 private:
  static constexpr u32 all_pages = 1024 * mib_pages;

  test_heap heap_{all_pages, 0};
  u32 live_ = 0;
};

TEST_F(page_budget_review, estimates_the_live_pages_and_leaves_a_compact_heap_alone) {
  const u32 most_ahead = most_ahead_after({{128, 128}, {256, 256}, {512, 512}});
  EXPECT_NEAR(peak(), 512 * mib_pages, 8 * mib_pages);
  EXPECT_EQ(most_ahead, usual_most());
  EXPECT_FALSE(has_budget());
}

TEST_F(page_budget_review, gives_a_budget_only_to_a_heap_that_is_near_its_most) {
  most_ahead_after({{384, 512}});
  EXPECT_FALSE(has_budget());
  most_ahead_after({{384, 600}});
  EXPECT_TRUE(has_budget());
  most_ahead_after({{600, 640}});
  EXPECT_FALSE(has_budget());
}

TEST_F(page_budget_review, allows_more_to_a_kernel_that_frees_as_it_fills_until_it_ends) {
  const u32 most_ahead = most_ahead_after({{128, 192}, {256, 384}, {384, 384}});
  EXPECT_EQ(most_ahead, filling_most());
  EXPECT_EQ(most_ahead_after({}), usual_most());
}

TEST_F(page_budget_review, allows_no_more_when_each_growth_is_another_kernels) {
  most_ahead_after({{64, 96}});
  const u32 most_ahead = most_ahead_after({{256, 384}});
  EXPECT_EQ(most_ahead, usual_most());
}

TEST_F(page_budget_review, allows_no_more_to_a_kernel_whose_peak_has_stopped_rising) {
  const u32 most_ahead = most_ahead_after({{256, 384}, {260, 448}, {264, 512}});
  EXPECT_EQ(most_ahead, usual_most());
}

TEST_F(page_budget_review, allows_no_more_to_a_kernel_that_makes_under_half_of_the_peak) {
  most_ahead_after({{256, 256}});
  const u32 most_ahead = most_ahead_after({{320, 448}, {384, 576}});
  EXPECT_EQ(most_ahead, usual_most());
}

TEST_F(page_budget_review, waits_for_a_second_growth_after_a_kernel_that_was_allowed_more) {
  most_ahead_after({{128, 192}, {256, 384}});
  most_ahead_after({{256, 544}});
  EXPECT_FALSE(has_budget());
  most_ahead_after({{256, 560}});
  EXPECT_TRUE(has_budget());
}

// Runs of 4 MiB lie in a row from the heap's start, and it has a budget of a little less.
class run_churn : public ::testing::Test {
 protected:
  static constexpr u32 run_pages = 64;
  static constexpr u32 run_count = 16;

  run_churn() {
    give_back(heap, take(heap, 1, u64{2} * run_count * run_pages * page_bytes));
    for (u32 index = 0; index < run_count; ++index) runs.push_back(take_pages(run_pages));
    heap.map().header()->budget_complement = ~((run_count - 1) * run_pages);
  }

  void* take_pages(u32 pages) { return take(heap, 1, u64{pages} * page_bytes).front(); }

  bool has_run_churn() {
    bool has = false;
    heap.launch(1, [&](u32) { has = page_budget<platform>::has_run_churn(heap.map()); });
    return has;
  }

  test_heap heap{2 * run_count * run_pages, 0};
  blocks runs;
};

TEST_F(run_churn, puts_a_run_in_the_tightest_hole) {
  give_back(heap, {runs[2], runs[3], runs[7]});
  EXPECT_EQ(take_pages(run_pages - 1), runs[7]);
}

TEST_F(run_churn, ends_once_the_runs_are_freed_and_filling_does_not_start_it) {
  EXPECT_FALSE(has_run_churn());
  give_back(heap, {runs.back()});
  runs.pop_back();
  EXPECT_TRUE(has_run_churn());
  for (void* const run : runs) give_back(heap, {run});
  EXPECT_EQ(nulls(take(heap, run_count, u64{run_pages} * page_bytes)), 0U);
  EXPECT_FALSE(has_run_churn());
}

}  // namespace
}  // namespace lanemalloc::detail::steps
