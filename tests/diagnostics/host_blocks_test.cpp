// Blocks that pass between the host and kernels.
#include <utility>

#include "diagnostics/fixture.hpp"

namespace lanemalloc::diagnostics {
namespace {

using host_blocks = fixture;

TEST_F(host_blocks, are_used_and_freed_by_kernels) {
  for (const options& settings : {plain(), checked()}) {
    const heap owner(settings);
    for (const std::size_t bytes : {std::size_t{1}, std::size_t{400}, 100 * mib}) {
      auto* const block = static_cast<unsigned char*>(owner.malloc(bytes));
      ASSERT_NE(block, nullptr);
      write(owner, block + bytes - 1);
      EXPECT_EQ(owner.stats().live_blocks, 1U);
      free_one(owner, block);
    }
    EXPECT_EQ(owner.stats().live_blocks + owner.stats().invalid_frees, 0U);
    EXPECT_THAT(owner.verify(), IsEmpty());
  }
}

TEST_F(host_blocks, from_kernels_are_listed_and_freed_by_the_host) {
  for (const options& settings : {plain(), checked()}) {
    const heap owner(settings);
    orders all;
    for (std::size_t bytes = 1; bytes < 2 * mib; bytes += (bytes / 8) + 1) {
      all.push_back({verb::malloc, nullptr, bytes});
    }
    run(owner, take(owner, 50, 64), verb::free);
    std::vector<std::pair<void*, std::size_t>> expected;
    for (const order& each : run(owner, run(owner, all), verb::usable_size)) {
      expected.emplace_back(each.block, each.other);
    }
    std::sort(expected.begin(), expected.end());

    std::vector<std::pair<void*, std::size_t>> listed;
    for (const live_block& each : owner.blocks()) listed.emplace_back(each.address, each.bytes);
    EXPECT_EQ(listed, expected);
    EXPECT_EQ(owner.stats().live_blocks, expected.size());

    for (const auto& [block, bytes] : listed) owner.free(block);
    owner.free(nullptr);
    EXPECT_THAT(owner.blocks(), IsEmpty());
    EXPECT_EQ(owner.stats().invalid_frees, 0U);
    EXPECT_THAT(owner.verify(), IsEmpty());
  }
}

TEST_F(host_blocks, fail_and_are_misused_as_any_others) {
  void* block = nullptr;
  const std::string printed = printed_by(plain().limit(8 * mib), [&](const heap& owner) {
    EXPECT_EQ(owner.malloc(8 * mib), nullptr);
    block = owner.malloc(400);
    owner.free(block);
    owner.free(block);
  });
  EXPECT_THAT(printed, HasSubstr("out of memory"));
  EXPECT_THAT(printed, HasSubstr("double free of " + address(block) + " (400 bytes) by the host"));
}

}  // namespace
}  // namespace lanemalloc::diagnostics
