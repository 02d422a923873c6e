#include <lanemalloc/lanemalloc.h>

#include <array>
#include <cstdint>
#include <memory>
#include <thread>

#include "support/heaps.hpp"

extern "C" int c_makes_and_reads_a_heap();
extern "C" int c_manages_blocks();
extern "C" int c_packs_rows();
extern "C" int c_is_told_what_went_wrong();

namespace lanemalloc::test {
namespace {

using c_api = clean_environment;

auto make_heap() {
  return std::unique_ptr<lanemalloc_heap, void (*)(lanemalloc_heap*)>(
      lanemalloc_heap_create(LANEMALLOC_HOST_MEMORY, nullptr, 0), lanemalloc_heap_destroy);
}

TEST_F(c_api, works_from_c) {
  EXPECT_EQ(c_makes_and_reads_a_heap(), 0) << "is the line in c_api_user.c";
  EXPECT_EQ(c_manages_blocks(), 0) << "is the line in c_api_user.c";
  EXPECT_EQ(c_packs_rows(), 0) << "is the line in c_api_user.c";
  EXPECT_EQ(c_is_told_what_went_wrong(), 0) << "is the line in c_api_user.c";
}

TEST_F(c_api, the_handle_makes_a_heap_ref) {
  const auto owner = make_heap();
  ASSERT_NE(heap_ref(lanemalloc_heap_handle(owner.get())).malloc(48), nullptr);
  lanemalloc_statistics stats;
  ASSERT_EQ(lanemalloc_heap_stats(owner.get(), &stats, sizeof stats), 0);
  EXPECT_EQ(stats.live_blocks, 1U);
  EXPECT_EQ(stats.live_bytes, 48U);
}

TEST_F(c_api, statistics_suit_older_and_newer_callers) {
  const auto owner = make_heap();
  std::array<std::uint64_t, 32> words{};
  auto* stats = reinterpret_cast<lanemalloc_statistics*>(words.data());

  words.fill(7);
  ASSERT_EQ(lanemalloc_heap_stats(owner.get(), stats, 4 * sizeof words[0]), 0);
  EXPECT_EQ(words[3], 16 * mib);
  EXPECT_EQ(words[4], 7U);

  ASSERT_EQ(lanemalloc_heap_stats(owner.get(), stats, sizeof words), 0);
  EXPECT_EQ(words.back(), 0U);
}

TEST_F(c_api, each_thread_has_its_own_last_error) {
  ASSERT_EQ(lanemalloc_heap_handle(nullptr), nullptr);
  std::jthread([] { EXPECT_STREQ(lanemalloc_last_error(), ""); }).join();
  EXPECT_STRNE(lanemalloc_last_error(), "");
}

}  // namespace
}  // namespace lanemalloc::test
