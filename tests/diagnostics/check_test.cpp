// LANEMALLOC_CHECK.
#include <cstdlib>

#include "diagnostics/fixture.hpp"

namespace lanemalloc::diagnostics {
namespace {

using check = fixture;

// Each side of the boundaries between words, chunks, classes and pages.
constexpr std::size_t sizes[] = {1,   7,    8,    15,     16,     17,      400,    497,
                                 512, 4081, 4096, 65'520, 65'536, 100'001, 2 * mib};

TEST_F(check, is_silent_about_a_correct_program) {
  const std::string printed = printed_by(checked(), [](const heap& owner) {
    orders all;
    for (const std::size_t bytes : sizes) {
      all.push_back({verb::malloc, nullptr, bytes});
      all.push_back({verb::calloc, nullptr, bytes});
      all.push_back({verb::realloc, nullptr, bytes});
      for (const std::size_t alignment : {8, 256, 1 << 16, 1 << 20}) {
        all.push_back({verb::aligned_alloc, nullptr, bytes, alignment});
      }
    }
    all = run(owner, all);
    for (const order& each : all) {
      if (each.what == verb::aligned_alloc) {
        EXPECT_EQ(reinterpret_cast<std::size_t>(each.block) % each.other, 0U);
      }
    }
    for (const order& each : run(owner, all, verb::usable_size)) EXPECT_EQ(each.other, each.bytes);
    for (order& each : all) each.other = 7;
    run(owner, all, verb::fill);

    for (order& each : all) each.bytes += 5;
    all = run(owner, all, verb::realloc);
    for (order& each : all) each.bytes -= 5;
    for (const order& each : run(owner, all, verb::count_others)) EXPECT_EQ(each.bytes, 0U);
    for (order& each : all) each.bytes += 5;
    run(owner, all, verb::fill);
    EXPECT_THAT(owner.verify(), IsEmpty());
    run(owner, all, verb::free);
    EXPECT_THAT(owner.verify(), IsEmpty());
    owner.trim();
  });
  EXPECT_EQ(printed, "");
}

TEST_F(check, finds_an_overrun_of_one_byte_when_the_block_is_freed) {
  for (const verb how : {verb::malloc, verb::calloc, verb::aligned_alloc}) {
    const heap owner(checked());
    orders all;
    for (const std::size_t bytes : sizes) all.push_back({how, nullptr, bytes, 1 << 17});
    all = run(owner, all);
    for (const order& each : all) write(owner, each.block + each.bytes);
    run(owner, all, verb::free);
    EXPECT_EQ(owner.stats().damaged_blocks, all.size());
    EXPECT_EQ(owner.stats().live_blocks, 0U);
    EXPECT_THAT(owner.verify(), IsEmpty());
  }
}

TEST_F(check, says_where_an_overrun_is_even_if_the_block_is_never_freed) {
  unsigned char* freed = nullptr;
  unsigned char* kept = nullptr;
  unsigned char* wiped = nullptr;
  const std::string printed = printed_by(checked(), [&](const heap& owner) {
    write(owner, (freed = take_one(owner, 100)) + 104);
    free_one(owner, freed);
    write(owner, wiped = take_one(owner, 48), 64);
    free_one(owner, wiped);
    write(owner, kept = take_one(owner, 3000), 3001);
    EXPECT_THAT(owner.verify(), testing::ElementsAre(HasSubstr("overrun of " + address(kept))));
  });
  EXPECT_THAT(printed, HasSubstr("lanemalloc: overrun of " + address(freed) +
                                 " (100 bytes): byte 104 was written"));
  EXPECT_THAT(printed, HasSubstr("; it was freed by "));
  EXPECT_THAT(printed, HasSubstr("overrun of " + address(wiped) + ": byte 56 was written"));
  EXPECT_THAT(printed, HasSubstr("overrun of " + address(kept) + " (3000 bytes): byte 3000 was"));
}

TEST_F(check, finds_a_write_after_free_at_the_end) {
  for (const std::size_t bytes : sizes) {
    const std::size_t offset = std::min<std::size_t>(bytes, 65'536) - 1;
    unsigned char* block = nullptr;
    const std::string printed = printed_by(checked(), [&](const heap& owner) {
      free_one(owner, block = take_one(owner, bytes));
      write(owner, block + offset);
    });
    EXPECT_THAT(printed, testing::StartsWith("lanemalloc: write after free to " + address(block) +
                                             " (" + std::to_string(bytes) + " bytes): byte " +
                                             std::to_string(offset) + " was written"));
    EXPECT_EQ(occurrences(printed, "\n"), 1U);
  }
}

TEST_F(check, finds_a_write_after_free_when_the_block_leaves_the_quarantine) {
  const heap owner(checked());
  for (const std::size_t bytes : {100, 3000}) {
    unsigned char* const block = take_one(owner, bytes);
    run_one(owner, {verb::realloc, block, bytes + 1});
    write(owner, block + 50);
    run(owner, take(owner, bytes < 500 ? 1U << 17 : 1U << 13, bytes), verb::free);
  }
  EXPECT_EQ(owner.stats().damaged_blocks, 2U);
  EXPECT_THAT(owner.verify(), IsEmpty());
  owner.reset();
}

TEST_F(check, gives_up_its_quarantine_before_it_returns_null) {
  const heap owner(checked().limit(64 * mib));
  const orders held = take(owner, is_on_gpu() ? 1U << 18 : 148'000, 400);
  EXPECT_GE(held.size() * 400, 64 * mib * 85 / 100);
  run(owner, held, verb::free);
  const orders again = take(owner, held.size() / 2, 700);
  EXPECT_GE(again.size(), held.size() * 49 / 100);
  run(owner, again, verb::free);
  unsigned char* const large = take_one(owner, 48 * mib);
  EXPECT_NE(large, nullptr);
  free_one(owner, large);
  EXPECT_LE(owner.stats().mapped_bytes, 64 * mib);
  EXPECT_THAT(owner.verify(), IsEmpty());
}

// The host's own calls have no site.
TEST_F(check, lists_leaks_of_no_known_site_by_size) {
  const std::string printed = printed_by(checked(), [](const heap& owner) {
    for (int count = 0; count < 100; ++count) EXPECT_NE(owner.malloc(401), nullptr);
    for (int count = 0; count < 2; ++count) EXPECT_NE(owner.malloc(mib), nullptr);
    for (std::size_t bytes = 1; bytes <= 22; ++bytes) EXPECT_NE(owner.malloc(bytes), nullptr);
    run(owner, take(owner, 300, 401), verb::free);
  });
  EXPECT_THAT(printed,
              testing::ContainsRegex(
                  "^lanemalloc: leaked 124 blocks \\(2 MiB\\) on [^\n]*\n"
                  "lanemalloc:   2 MiB in 2 blocks of 1048576 bytes, the first at 0x[0-9a-f]+\n"
                  "lanemalloc:   39.2 KiB in 100 blocks of 401 bytes"));
  EXPECT_THAT(printed, testing::EndsWith("lanemalloc:   10 B in 4 other blocks\n"));
}

TEST_F(check, reports_at_exit_on_a_heap_that_is_never_destroyed) {
  setenv("LANEMALLOC_CHECK", "1", 1);
  const auto leak_and_exit = [] {
    static const heap* const owner = new heap(plain());
    take(*owner, 3, 100);
    std::exit(5);  // NOLINT(concurrency-mt-unsafe): what is being tested
  };
  EXPECT_EXIT(leak_and_exit(), testing::ExitedWithCode(5), "lanemalloc: leaked 3 blocks");
}

}  // namespace
}  // namespace lanemalloc::diagnostics
