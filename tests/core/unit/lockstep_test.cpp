// The simulator's lockstep mode, and what has to take turns in it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "diagnostics/verifier.hpp"
#include "support/simulator/simulated_heap.hpp"

namespace lanemalloc::detail::lockstep {
namespace {

using lanes = simulator::wave32;
using ::testing::StartsWith;

constexpr u32 width = lanes::wave_size;
constexpr u64 seeds = 4;

// What the scheduler reports, if anything.
std::string outcome(bool in_lockstep, u32 waves, u64 seed, const std::function<void(u32)>& kernel,
                    const std::function<void()>& host = {}) {
  try {
    simulator::launch({width, waves, waves * width, seed, in_lockstep}, kernel, host);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

void await(const u32* flag) {
  while (lanes::load(flag, order::acquire) == 0) lanes::pause(1'000'000);
}

void lock(u32* word) {
  while (lanes::exchange(word, 1U, order::acquire) != 0) lanes::pause(1'000'000);
}

// Thread 0 waits for a flag that the other sets, later.
std::function<void(u32)> signalled_by(u32 setter, u32* flag) {
  *flag = 0;
  return [=](u32 thread) {
    if (thread == 0) await(flag);
    if (thread != setter) return;
    for (int step = 0; step < 20; ++step) (void)lanes::active_lanes();
    lanes::store(flag, 1U, order::release);
  };
}

TEST(lockstep, a_wait_for_a_lane_of_the_same_wave_hangs) {
  u32 flag = 0;
  for (u64 seed = 1; seed <= seeds; ++seed) {
    EXPECT_EQ(outcome(false, 1, seed, signalled_by(1, &flag)), "");
    EXPECT_THAT(outcome(true, 1, seed, signalled_by(1, &flag)), StartsWith("hang: "));
  }
}

TEST(lockstep, a_wait_for_another_wave_ends) {
  u32 flag = 0;
  for (u64 seed = 1; seed <= seeds; ++seed) {
    EXPECT_EQ(outcome(true, 2, seed, signalled_by(width, &flag)), "");
  }
}

TEST(lockstep, a_lock_that_the_lanes_of_a_wave_contend_for_hangs) {
  u32 word = 0;
  const auto contend = [&](u32 /*thread*/) {
    lock(&word);
    lanes::store(&word, 0U, order::release);
  };
  for (u64 seed = 1; seed <= seeds; ++seed) {
    word = 0;
    EXPECT_EQ(outcome(false, 1, seed, contend), "");
    EXPECT_THAT(outcome(true, 1, seed, contend), StartsWith("hang: "));
  }
}

TEST(lockstep, turns_go_by_key_and_do_not_overlap) {
  std::vector<u32> keys;
  u32 word = 0;
  const auto in_order = [&](u32 thread) {
    const u32 key = ((thread * 7) + 3) % width;
    lanes::in_turns(key, [&] {
      lock(&word);
      keys.push_back(key);
      lanes::store(&word, 0U, order::release);
    });
  };
  EXPECT_EQ(outcome(true, 1, 1, in_order), "");
  ASSERT_EQ(keys.size(), width);
  for (u32 turn = 0; turn < width; ++turn) EXPECT_EQ(keys[turn], turn);
}

// If it were, two such waves could each hold one heap's lock while they wait for the other's.
TEST(lockstep, a_wave_is_never_short_in_two_heaps_at_once) {
  for (u64 seed = 1; seed <= seeds; ++seed) {
    simulator::simulated_heap<lanes> heaps[] = {{64, seed}, {64, seed}};
    std::vector<void*> taken(width);
    const auto take = [&](u32 thread) {
      taken[thread] = heaps[thread % 2].device().malloc(page_bytes);
    };
    const auto is_short = [&](u32 heap) {
      const u64* const state = &heaps[heap].map().header()->growth_state;
      return growth_state(host_platform::load(state, order::relaxed)).is_locked();
    };
    const auto serve_both = [&] {
      EXPECT_FALSE(is_short(0) && is_short(1));
      for (auto& heap : heaps) heap.serve();
    };
    EXPECT_EQ(outcome(true, 1, seed, take, serve_both), "");
    EXPECT_THAT(taken, ::testing::Each(::testing::NotNull()));
    for (const auto& heap : heaps) EXPECT_THAT(find_faults(heap.map()), ::testing::IsEmpty());
  }
}

}  // namespace
}  // namespace lanemalloc::detail::lockstep
