// The whole heap, on CPU threads.
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/heaps.hpp"

namespace lanemalloc::test {
namespace {

static_assert(!std::is_copy_constructible_v<heap> && std::is_nothrow_move_constructible_v<heap> &&
              std::is_nothrow_move_assignable_v<heap>);

using host_heap = clean_environment;

// Takes blocks until `count` or NULL, and marks both ends of each.
std::vector<char*> take(heap_ref ref, std::size_t count, std::size_t bytes, char mark) {
  std::vector<char*> blocks;
  while (blocks.size() < count) {
    auto* block = static_cast<char*>(ref.malloc(bytes));
    if (block == nullptr) break;
    block[0] = block[bytes - 1] = mark;
    blocks.push_back(block);
  }
  return blocks;
}

void check_and_free(heap_ref ref, const std::vector<char*>& blocks, std::size_t bytes, char mark) {
  for (char* block : blocks) {
    ASSERT_TRUE(block[0] == mark && block[bytes - 1] == mark);
    ref.free(block);
  }
}

TEST_F(host_heap, starts_small_and_empty) {
  const heap owner(on_host());
  const statistics stats = owner.stats();
  EXPECT_EQ(owner.device(), host_device);
  EXPECT_EQ(stats.mapped_bytes, 16 * mib);
  EXPECT_EQ(stats.live_bytes + stats.live_blocks + stats.peak_bytes, 0U);
  EXPECT_EQ(stats.growths + stats.failed_requests, 0U);
}

TEST_F(host_heap, moves_with_its_blocks) {
  heap first(on_host());
  void* block = first.ref().malloc(100);
  heap second(on_host());
  second = std::move(first);
  EXPECT_EQ(second.stats().live_blocks, 1U);
  second.ref().free(block);
  EXPECT_EQ(second.stats().live_blocks, 0U);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move): the point of the test
  EXPECT_THAT(error_from([&] { (void)first.ref(); }), testing::HasSubstr("moved from"));
}

TEST_F(host_heap, statistics_count_slabs_and_runs_over_the_whole_range) {
  const heap owner(on_host());
  const heap_ref ref = owner.ref();
  std::vector<void*> blocks;
  std::size_t usable = 0;
  // The long runs put blocks beyond the metadata that one copy reads.
  for (const std::size_t gap : {300 * mib, 300 * mib + 1}) {
    for (const std::size_t bytes : {gap, 20 * mib, std::size_t{70'000}}) {
      blocks.push_back(ref.malloc(bytes));
    }
    for (std::size_t bytes = 1; bytes < 20'000; bytes += 7) blocks.push_back(ref.malloc(bytes));
  }
  for (void* block : blocks) {
    ASSERT_NE(block, nullptr);
    usable += ref.usable_size(block);
  }
  const statistics full = owner.stats();
  EXPECT_EQ(full.live_blocks, blocks.size());
  EXPECT_EQ(full.live_bytes, usable);
  EXPECT_GE(full.peak_bytes, usable);
  EXPECT_GT(full.mapped_bytes, full.peak_bytes);

  for (void* block : blocks) ref.free(block);
  const statistics empty = owner.stats();
  EXPECT_EQ(empty.live_blocks + empty.live_bytes, 0U);
  EXPECT_EQ(empty.peak_bytes, full.peak_bytes);
}

TEST_F(host_heap, grows_to_its_limit_and_recovers) {
  const heap owner(on_host().limit(100 * mib));
  const std::vector<char*> blocks = take(owner.ref(), 1000, mib, 1);
  const statistics stats = owner.stats();
  EXPECT_GE(blocks.size(), 90U);
  EXPECT_EQ(stats.mapped_bytes, 100 * mib);
  EXPECT_GE(stats.growths, 1U);
  EXPECT_EQ(stats.failed_requests, 1U);

  check_and_free(owner.ref(), blocks, mib, 1);
  EXPECT_NE(owner.ref().malloc(80 * mib), nullptr);
}

TEST_F(host_heap, works_within_the_smallest_limit) {
  const heap owner(on_host().limit(4 * mib));
  EXPECT_NE(owner.ref().malloc(100), nullptr);
  EXPECT_EQ(owner.ref().malloc(3 * mib), nullptr);
  EXPECT_EQ(owner.stats().mapped_bytes, 4 * mib);
}

TEST_F(host_heap, threads_grow_a_shared_heap_while_making_and_destroying_their_own) {
  const heap shared(on_host());
  static constexpr std::size_t bytes = 40'000;
  static constexpr std::size_t count = 600;
  std::vector<std::jthread> threads;
  for (char mark = 1; mark <= 4; ++mark) {
    threads.emplace_back([&shared, mark] {
      for (int round = 0; round < 3; ++round) {
        const heap own(on_host());
        const auto mine = take(own.ref(), count, bytes, mark);
        const auto ours = take(shared.ref(), count, bytes, mark);
        EXPECT_EQ(mine.size() + ours.size(), 2 * count);
        EXPECT_EQ(own.stats().live_blocks, count);
        check_and_free(own.ref(), mine, bytes, mark);
        check_and_free(shared.ref(), ours, bytes, mark);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(shared.stats().live_blocks, 0U);
  EXPECT_GE(shared.stats().growths, 1U);
}

}  // namespace
}  // namespace lanemalloc::test
