// The room that realloc gives a tiny block that grows.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lanemalloc/heap.hpp>
#include <utility>
#include <vector>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

constexpr u64 limit_bytes = u64{256} << 20;

// The sizes at which a block moves, as it doubles from 16 B to 2 KiB.
std::vector<u64> sizes_that_move(heap_ref on) {
  void* block = on.malloc(16);
  std::vector<u64> sizes;
  for (u64 bytes = 32; bytes <= 2048; bytes *= 2) {
    const void* const before = std::exchange(block, on.realloc(block, bytes));
    if (block != before) sizes.push_back(bytes);
  }
  on.free(block);
  return sizes;
}

TEST(growing_block, moves_at_every_other_doubling_while_it_is_tiny) {
  const heap owner(options().device(host_device).limit(limit_bytes));
  EXPECT_THAT(sizes_that_move(owner.ref()), testing::ElementsAre(32, 128, 512, 1024, 2048));
}

TEST(growing_block, gets_no_room_to_spare_above_a_quarter_of_the_limit) {
  const heap owner(options().device(host_device).limit(limit_bytes));
  ASSERT_NE(owner.ref().malloc(limit_bytes / 4), nullptr);
  EXPECT_THAT(sizes_that_move(owner.ref()),
              testing::ElementsAre(32, 64, 128, 256, 512, 1024, 2048));
}

// Of a hundred blocks that grow. The simulator makes a quarter of all hints stale.
int count_doubled(test_heap& heap) {
  int doubled = 0;
  heap.launch(1, [&](u32) {
    for (int turn = 0; turn < 100; ++turn) {
      void* const block = heap.device().realloc(heap.device().malloc(16), 32);
      doubled += heap.device().usable_size(block) == 64 ? 1 : 0;
      heap.device().free(block);
    }
  });
  return doubled;
}

TEST(growing_block, gets_no_room_to_spare_once_the_card_is_full) {
  test_heap heap(1024, 0);
  heap.set_card_pages(64);
  EXPECT_GT(count_doubled(heap), 50);
  blocks pages = take(heap, 65, page_bytes);
  EXPECT_GT(std::erase(pages, nullptr), 0U);
  give_back(heap, pages);
  EXPECT_LT(count_doubled(heap), 40);
}

TEST(growing_block, gets_its_exact_size_if_it_is_the_first_to_meet_a_full_card) {
  for (u64 seed = 0; seed < 8; ++seed) {
    test_heap heap(1024, seed);
    heap.set_card_pages(64);
    void* block = take(heap, 1, 16).front();
    take(heap, 1, 32);
    const control& header = *heap.map().header();
    while (used_pages_in(header.page_totals) < 64) ASSERT_EQ(nulls(take(heap, 1, page_bytes)), 0U);
    heap.launch(1, [&](u32) { block = heap.device().realloc(block, 32); });
    EXPECT_NE(block, nullptr) << seed;
    EXPECT_EQ(faults(heap), "");
  }
}

}  // namespace
}  // namespace lanemalloc::detail::steps
