// The rules of platform/wave.hpp: the simulator refuses code that breaks them, and the allocator
// keeps them where the lanes of one call have the least in common.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>
#include <string>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

using whole_wave = wave<platform>;

whole_wave every_lane() { return whole_wave::again(platform::every_lane()); }

std::string refusal_of(const std::function<void(u32)>& kernel) {
  try {
    simulator::launch({platform::wave_size, 1, platform::wave_size, 1, false}, kernel);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

TEST(collectives, of_one_kind_from_different_lines_are_refused) {
  const auto twins = [](u32 thread) {
    if (thread % 2 == 0) (void)every_lane().with_key(1);
    if (thread % 2 != 0) (void)every_lane().with_key(1);
  };
  EXPECT_THAT(refusal_of(twins), ::testing::StartsWith("lanes of one mask came from different"));
}

// Each lane makes two in all, so on hardware that pairs them up blindly it would even end.
TEST(collectives, that_some_lanes_skip_are_refused_though_a_later_one_would_pair_up) {
  const auto staggered = [](u32 thread) {
    const whole_wave lanes = every_lane();
    if (thread < 8) (void)lanes.any(true);
    (void)lanes.any(true);
    if (thread >= 8) (void)lanes.any(true);
  };
  EXPECT_THAT(refusal_of(staggered),
              ::testing::StartsWith("lanes of one mask came from different"));
}

TEST(collectives, of_a_part_of_the_lanes_may_come_between) {
  const auto nested = [](u32 thread) {
    const whole_wave lanes = every_lane();
    const whole_wave few = lanes.where(thread < 8);
    if (thread < 8) few.sync();
    lanes.sync();
  };
  EXPECT_EQ(refusal_of(nested), "");
}

TEST(collectives, serve_a_checked_and_a_plain_heap_in_one_call) {
  for (u64 seed = 0; seed < 2 * seed_count; ++seed) {
    test_heap heaps[] = {{ceiling_pages, seed}, {ceiling_pages, seed, true}};
    const auto use = [&](u32 thread) {
      const test_heap::ref own = heaps[thread % 2].device();
      void* const zeroed = own.calloc(thread % 7 == 0 ? ~u64{0} : 3, 16);
      void* const aligned = own.aligned_alloc(thread % 5 == 0 ? 24 : 64, 100);
      void* const moved = own.realloc(thread % 3 == 0 ? nullptr : own.malloc(48), 700);
      EXPECT_EQ(zeroed == nullptr, thread % 7 == 0);
      EXPECT_EQ(aligned == nullptr, thread % 5 == 0);
      EXPECT_NE(moved, nullptr);
      for (void* const block : {zeroed, aligned, moved}) own.free(block);
    };
    simulator::launch({platform::wave_size, 2, 2 * platform::wave_size, seed + 1}, use, [&] {
      for (test_heap& heap : heaps) heap.serve();
    });
    for (const test_heap& heap : heaps) {
      EXPECT_EQ(faults(heap), "");
      EXPECT_EQ(heap.map().header()->invalid_frees, 0U);
    }
  }
}

}  // namespace
}  // namespace lanemalloc::detail::steps
