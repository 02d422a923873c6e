// How much growth a queue of requests asks for, once a slow host has answered the first of them.
#include <gtest/gtest.h>

#include "core/unit/heap_steps.hpp"
#include "support/simulator/simulated_heap.hpp"

namespace lanemalloc::detail::steps {
namespace {

class queue_for_growth : public ::testing::TestWithParam<u64> {
 protected:
  static constexpr u32 waiters = 12;
  static constexpr u32 run_pages = 256;
  static constexpr u64 run_bytes = u64{run_pages} * page_bytes;

  template <class Condition>
  static void await(Condition holds) {
    while (!holds()) platform::pause(100'000);
  }

  // While the waiters queue, one more wave takes and frees a short run `turns` times. Returns the
  // most pages that one of them asks the host to add.
  static u32 largest_request(u32 turns) {
    constexpr u64 short_bytes = u64{32} * page_bytes;
    test_heap heap(8192, GetParam());
    give_back(heap, take(heap, 1, short_bytes));
    heap.set_host_is_stopped(true);
    control& header = *heap.map().header();
    const u64* const sum = &header.waiting_bytes[growth_state(header.growth_state).passes() % 2];
    const auto kernel = [&](u32 thread) {
      if (thread == 0) {
        await([&] { return platform::load(sum, order::relaxed) == waiters * run_bytes; });
        for (u32 turn = 0; turn < turns; ++turn)
          heap.device().free(heap.device().malloc(short_bytes));
        heap.set_host_is_stopped(false);
        return;
      }
      // The first is alone in the growth pass that the others wait for.
      if (thread != 1)
        await([&] { return host_source<platform>(header.source_state).owes_answer(); });
      EXPECT_NE(heap.device().malloc(run_bytes), nullptr);
    };
    simulator::launch({1, waiters + 1, waiters + 1, GetParam(), false}, kernel,
                      [&] { heap.serve(); });
    EXPECT_EQ(faults(heap), "");
    return heap.largest_request();
  }
};
INSTANTIATE_TEST_SUITE_P(seed, queue_for_growth, ::testing::Range<u64>(0, seed_count));

TEST_P(queue_for_growth, is_summed_if_little_was_freed_meanwhile) {
  EXPECT_GT(largest_request(4), 2 * run_pages);
}

TEST_P(queue_for_growth, is_not_summed_if_much_was_freed_meanwhile) {
  EXPECT_LE(largest_request(40), 2 * run_pages);
}

}  // namespace
}  // namespace lanemalloc::detail::steps
