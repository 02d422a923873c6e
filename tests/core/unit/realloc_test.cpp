// The room that realloc gives a tiny block that grows.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "core/unit/heap_steps.hpp"

namespace lanemalloc::detail::steps {
namespace {

// The sizes at which a block moves, as it doubles from 16 B to 2 KiB.
std::vector<u64> sizes_that_move(test_heap& heap) {
  void* block = take(heap, 1, 16).front();
  std::vector<u64> sizes;
  heap.launch(1, [&](u32) {
    for (u64 bytes = 32; bytes <= 2048; bytes *= 2) {
      void* const before = std::exchange(block, heap.device().realloc(block, bytes));
      if (block != before) sizes.push_back(bytes);
    }
  });
  give_back(heap, {block});
  return sizes;
}

TEST(growing_block, moves_at_every_other_doubling_while_it_is_tiny) {
  test_heap heap(1024, 0);
  EXPECT_THAT(sizes_that_move(heap), testing::ElementsAre(32, 128, 512, 1024, 2048));
}

TEST(growing_block, gets_no_room_to_spare_above_a_quarter_of_the_limit) {
  test_heap heap(1024, 0);
  take(heap, 1, u64{256} * page_bytes);
  EXPECT_THAT(sizes_that_move(heap), testing::ElementsAre(32, 64, 128, 256, 512, 1024, 2048));
}

TEST(growing_block, gets_no_room_to_spare_once_the_card_is_full) {
  test_heap heap(1024, 0);
  heap.set_card_pages(64);
  EXPECT_EQ(nulls(take(heap, 1, u64{65} * page_bytes)), 1U);
  blocks pages = take(heap, 65, page_bytes);
  std::erase(pages, nullptr);
  give_back(heap, pages);
  EXPECT_THAT(sizes_that_move(heap), testing::Contains(64));
}

}  // namespace
}  // namespace lanemalloc::detail::steps
