// The simulator's rule for `order::fenced`, which support/simulator/fence_checker.hpp states.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>
#include <string>

#include "support/simulator/platform.hpp"
#include "support/simulator/scheduler.hpp"

namespace lanemalloc::simulator {
namespace {

using testing::HasSubstr;

class fences : public testing::Test {
 protected:
  // Two lanes of a wave take these steps, and then each makes a fenced operation.
  std::string fault_after(const std::function<void()>& steps) {
    try {
      launch({.threads = 2}, [&](u32 /*thread*/) {
        steps();
        wave32::fetch_add(&flag, 1U, order::fenced);
      });
    } catch (const std::runtime_error& fault) {
      return fault.what();
    }
    return "";
  }

  // The step must be accepted before a fence. Returns the fault that it causes after one.
  std::string fault_if_late(const std::function<void()>& step) {
    EXPECT_EQ(fault_after([&] {
                wave32::release_fence();
                step();
                wave32::release_fence();
              }),
              "");
    return fault_after([&] {
      wave32::release_fence();
      step();
    });
  }

  static constexpr u32 both_lanes = 3;
  u32 flag = 0;
  u32 other = 0;
};

TEST_F(fences, are_needed_by_each_lane) {
  EXPECT_THAT(fault_after([] {}), HasSubstr("no fence"));
  EXPECT_THAT(fault_after([] {
                if (wave32::lane() == 0) wave32::release_fence();
              }),
              HasSubstr("no fence"));
}

TEST_F(fences, do_not_last_into_the_next_call) {
  EXPECT_THAT(fault_if_late([] { wave32::active_lanes(); }), HasSubstr("no fence in its call"));
}

TEST_F(fences, do_not_cover_a_later_acquire) {
  EXPECT_THAT(fault_if_late([&] { wave32::load(&other, order::acquire); }),
              HasSubstr("since an acquire"));
  EXPECT_THAT(fault_if_late([&] { wave32::exchange(&other, 1U, order::acq_rel); }),
              HasSubstr("since an acquire"));
}

TEST_F(fences, do_not_cover_a_later_sync) {
  EXPECT_THAT(fault_if_late([] { wave32::sync(both_lanes); }), HasSubstr("since a sync"));
}

TEST_F(fences, do_not_cover_a_later_store) {
  EXPECT_THAT(fault_if_late([&] { wave32::store(&other, 1U, order::relaxed); }),
              HasSubstr("since a store"));
}

// As when a free empties a slab, refills its state and posts it.
TEST_F(fences, do_not_cover_a_later_update_of_a_word_that_orders) {
  EXPECT_THAT(fault_if_late([&] {
                wave32::fetch_add(&other, 1U, order::fenced);
                wave32::fetch_add(&other, 1U, order::relaxed);
              }),
              HasSubstr("since an update"));
  EXPECT_THAT(fault_if_late([&] { wave32::fetch_or(&other, 1U, order::release); }),
              HasSubstr("since an update"));
}

TEST_F(fences, may_be_shared) {
  EXPECT_EQ(fault_if_late([&] { wave32::fetch_and(&other, 1U, order::fenced); }), "");
}

TEST_F(fences, need_not_cover_counters_relaxed_loads_or_votes) {
  EXPECT_EQ(fault_if_late([&] {
              wave32::fetch_add(&other, 1U, order::relaxed);
              wave32::ballot(both_lanes, wave32::load(&flag, order::relaxed) != 0);
            }),
            "");
}

}  // namespace
}  // namespace lanemalloc::simulator
