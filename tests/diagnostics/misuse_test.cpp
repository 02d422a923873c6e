// Invalid frees, with the checks off and on.
#include "diagnostics/fixture.hpp"

namespace lanemalloc::diagnostics {
namespace {

class misuse : public fixture, public testing::WithParamInterface<bool> {
 protected:
  // What is printed for one free of the address that `prepare` gives, which must change nothing.
  template <class Prepare>
  static std::string report_of(Prepare prepare) {
    return printed_by(GetParam() ? checked() : plain(), [&](const heap& owner) {
      orders all(200);
      all[133] = {verb::free, prepare(owner)};
      const statistics before = owner.stats();
      run(owner, all);
      EXPECT_EQ(owner.stats().invalid_frees, 1U);
      EXPECT_EQ(owner.stats().live_bytes, before.live_bytes);
      EXPECT_THAT(owner.verify(), IsEmpty());
      owner.reset();
    });
  }

  static std::string culprit() {
    if (!is_on_gpu()) return "by CPU thread ";
    return "by thread (5, 0, 0) of block (1, 0, 0) on " +
           std::string(tested_device() == 0 ? "GPU 0" : "AMD GPU 0");
  }
};
INSTANTIATE_TEST_SUITE_P(checks, misuse, testing::Bool());

TEST_P(misuse, a_double_free_names_the_block_its_size_and_the_thread) {
  for (const std::size_t bytes : {std::size_t{400}, std::size_t{20} * 1024, mib}) {
    unsigned char* block = nullptr;
    const std::string printed = report_of([&](const heap& owner) {
      const orders held = take(owner, 7, bytes);
      run(owner, held, verb::free);
      return block = held.back().block;
    });
    EXPECT_THAT(printed, testing::StartsWith("lanemalloc: double free of " + address(block) + " (" +
                                             std::to_string(bytes) + " bytes) " + culprit()));
    EXPECT_EQ(occurrences(printed, "\n"), 1U);
  }
}

TEST_P(misuse, a_double_free_is_named_after_its_memory_has_been_unmapped) {
  const std::string printed = report_of([](const heap& owner) {
    unsigned char* const block = take_one(owner, 3000);
    free_one(owner, block);
    EXPECT_GT(owner.trim(), 0U);
    return block;
  });
  EXPECT_THAT(printed, testing::ContainsRegex("double free of .* \\(3072 bytes\\)"));
}

TEST_P(misuse, an_interior_pointer_names_its_block) {
  for (const std::size_t offset : {std::size_t{1}, std::size_t{16}, mib, (5 * mib) + 8}) {
    unsigned char* block = nullptr;
    const std::string printed = report_of([&](const heap& owner) {
      // What these leave in the pages' metadata must not mislead.
      run(owner, take(owner, 500, 20'000), verb::free);
      owner.trim();
      block = take_one(owner, offset + 100);
      return block + offset;
    });
    EXPECT_THAT(printed, HasSubstr("invalid free of " + address(block + offset) + " " + culprit()));
    EXPECT_THAT(printed, HasSubstr("an interior pointer, " + std::to_string(offset) +
                                   " bytes into the block at " + address(block)));
  }
}

TEST_P(misuse, a_foreign_pointer_is_named_so) {
  const heap other(plain());
  unsigned char* const block = take_one(other, 64);
  EXPECT_THAT(report_of([&](const heap&) { return block; }), HasSubstr("a foreign pointer"));
  EXPECT_EQ(other.stats().live_blocks, 1U);
}

TEST_P(misuse, a_pointer_to_no_block_is_named_so) {
  EXPECT_THAT(report_of([](const heap& owner) { return take_one(owner, 64) + (3 * mib); }),
              HasSubstr("in no live block"));
}

TEST_P(misuse, a_flood_is_counted_in_full_and_described_in_part) {
  constexpr std::size_t count = 3000;
  const std::string printed = printed_by(GetParam() ? checked() : plain(), [](const heap& owner) {
    orders thrice;
    for (const order& each : take(owner, count, 48)) thrice.insert(thrice.end(), 3, each);
    run(owner, thrice, verb::free);
    free_one(owner, reinterpret_cast<unsigned char*>(&thrice));
    EXPECT_EQ(owner.stats().invalid_frees, (2 * count) + 1);
    EXPECT_EQ(owner.stats().live_blocks, 0U);
    EXPECT_THAT(owner.verify(), IsEmpty());
  });
  EXPECT_EQ(occurrences(printed, "double free of"), 8U) << printed;
  EXPECT_THAT(printed, HasSubstr("further double frees are only counted"));
  EXPECT_THAT(printed, HasSubstr("a foreign pointer"));
}

}  // namespace
}  // namespace lanemalloc::diagnostics
