// trim() and reset().
#include <chrono>
#include <thread>
#include <utility>

#include "diagnostics/fixture.hpp"

namespace lanemalloc::diagnostics {
namespace {

using giving_back = fixture;

TEST_F(giving_back, trim_leaves_little_of_a_peak_of_4_gib_and_the_heap_grows_again) {
  const heap owner(plain());
  for (const std::size_t bytes : {std::size_t{24} * 1024, mib}) {
    const std::size_t count = (4096 * mib / bytes) + 1;
    const orders held = take(owner, count, bytes);
    ASSERT_EQ(held.size(), count);
    run(owner, held, verb::free);
    await_growth(owner);
    const std::size_t before = owner.stats().mapped_bytes;
    const std::size_t released = owner.trim();
    EXPECT_LE(owner.stats().mapped_bytes, 64 * mib);
    EXPECT_EQ(owner.stats().mapped_bytes, before - released);
    EXPECT_THAT(owner.verify(), IsEmpty());
  }
  EXPECT_EQ(owner.trim(), 0U);
}

TEST_F(giving_back, trim_spares_live_blocks_and_the_holes_between_them_are_filled_again) {
  const heap owner(plain().limit(1024 * mib));
  orders held = take(owner, 1024, mib);
  const std::size_t capacity = held.size();
  std::sort(held.begin(), held.end(),
            [](const order& a, const order& b) { return a.block < b.block; });
  orders survivors;
  for (std::size_t index = 300; index < held.size(); index += 400) {
    survivors.push_back({verb::fill, std::exchange(held[index].block, nullptr), 1000, 7});
  }
  run(owner, survivors);
  run(owner, held, verb::free);
  EXPECT_GE(owner.trim(), 700 * mib);
  EXPECT_THAT(owner.verify(), IsEmpty());

  // It fits only between the survivors.
  unsigned char* const large = take_one(owner, 390 * mib);
  ASSERT_NE(large, nullptr);
  write(owner, large + (390 * mib) - 1);
  EXPECT_THAT(owner.verify(), IsEmpty());
  free_one(owner, large);
  orders again = take(owner, 1024, mib);
  EXPECT_GE(again.size() + survivors.size(), capacity * 95 / 100);
  for (order& each : again) each.bytes = 16;
  run(owner, again, verb::fill);
  for (const order& each : survivors) EXPECT_TRUE(is_as_written(owner, each.block, 1000));
  EXPECT_THAT(owner.verify(), IsEmpty());
}

TEST_F(giving_back, trim_is_not_undone_by_growth_that_was_asked_for_ahead_of_need) {
  const heap owner(plain());
  for (int round = 0; round < 20; ++round) {
    void* const first = owner.malloc(500 * mib);
    // Long enough for the service thread to sleep through what follows.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    owner.free(first);
    owner.free(owner.malloc(owner.stats().mapped_bytes * 95 / 100));
    owner.trim();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    ASSERT_LE(owner.stats().mapped_bytes, 16 * mib);
  }
}

TEST_F(giving_back, trim_keeps_the_reserve) {
  const heap owner(plain().reserve(100 * mib));
  run(owner, take(owner, 300, mib), verb::free);
  owner.trim();
  EXPECT_NEAR(owner.stats().mapped_bytes, 102 * mib, 2 * mib);
}

TEST_F(giving_back, trim_empties_the_quarantine) {
  const heap owner(checked());
  run(owner, take(owner, 3000, 100'000), verb::free);
  owner.trim();
  EXPECT_LE(owner.stats().mapped_bytes, 10 * mib);
  EXPECT_THAT(owner.verify(), IsEmpty());
}

TEST_F(giving_back, reset_drops_every_block_and_keeps_the_memory) {
  for (const options& settings : {plain(), checked()}) {
    const heap owner(options(settings).limit(600 * mib));
    owner.reset();
    EXPECT_THAT(owner.verify(), IsEmpty());
    for (const std::size_t bytes : {48, 3000, 100'000}) {
      run(owner, take(owner, 100, bytes), verb::free);
      ASSERT_EQ(take(owner, 4000, bytes).size(), 4000U);
    }
    const statistics before = owner.stats();
    owner.reset();
    EXPECT_THAT(owner.verify(), IsEmpty());
    EXPECT_EQ(owner.stats().live_blocks, 0U);
    EXPECT_EQ(owner.stats().peak_bytes, before.peak_bytes);
    EXPECT_GE(owner.stats().mapped_bytes, before.mapped_bytes);
    EXPECT_NE(take_one(owner, 550 * mib), nullptr);
    owner.reset();
  }
}

TEST_F(giving_back, reset_leaves_trimmed_pages_unmapped) {
  const heap owner(plain());
  unsigned char* const low = take_one(owner, 500 * mib);
  ASSERT_NE(take_one(owner, 100 * mib), nullptr);
  free_one(owner, low);
  EXPECT_GE(owner.trim(), 300 * mib);
  owner.reset();
  EXPECT_THAT(owner.verify(), IsEmpty());
  orders all = take(owner, 700, mib);
  ASSERT_EQ(all.size(), 700U);
  for (order& each : all) each.bytes = 16;
  run(owner, all, verb::fill);
  owner.reset();
  owner.trim();
  EXPECT_LE(owner.stats().mapped_bytes, 16 * mib);
}

}  // namespace
}  // namespace lanemalloc::diagnostics
