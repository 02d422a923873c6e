// What happens at the limit, and what the user is told.
#include <cstdlib>

#include "diagnostics/fixture.hpp"

namespace lanemalloc::diagnostics {
namespace {

using exhaustion = fixture;

TEST_F(exhaustion, fills_the_limit_is_reported_once_and_passes) {
  // CPU threads fail one by one, which takes long.
  const std::size_t requests = is_on_gpu() ? 1U << 18 : 1U << 16;
  std::size_t failed = 0;
  const std::string printed = printed_by(plain().limit(64 * mib), [&](const heap& owner) {
    const orders held = take(owner, requests, 1024);
    failed = requests - held.size();
    EXPECT_GE(held.size() * 1024, 64 * mib * 85 / 100);
    EXPECT_EQ(owner.stats().failed_requests, failed);
    EXPECT_THAT(owner.verify(), IsEmpty());
    run(owner, held, verb::free);
    EXPECT_NE(take_one(owner, 48 * mib), nullptr);
    EXPECT_EQ(take_one(owner, 48 * mib), nullptr);
    EXPECT_THAT(owner.verify(), IsEmpty());
  });
  EXPECT_EQ(occurrences(printed, "\n"), 1U) << printed;
  EXPECT_THAT(printed, testing::StartsWith("lanemalloc: out of memory on "));
  // On the CPU it cannot wait for the rest.
  if (is_on_gpu()) {
    EXPECT_THAT(printed, HasSubstr(std::to_string(failed) + " requests failed"));
  }
  EXPECT_THAT(printed, HasSubstr("the largest for 1024 bytes"));
  EXPECT_THAT(printed, HasSubstr("The limit is 64 MiB"));
  EXPECT_THAT(printed, Not(HasSubstr("fragmentation")));
  EXPECT_THAT(printed, testing::ContainsRegex("about (59|60)[.0-9]* MiB live"));
  EXPECT_THAT(printed, HasSubstr("LANEMALLOC_LIMIT"));
}

TEST_F(exhaustion, estimates_the_live_bytes_of_a_large_heap_with_much_room_in_its_slabs) {
  const std::string printed = printed_by(plain().limit(2048 * mib), [](const heap& owner) {
    orders held = take(owner, 1U << 15, std::size_t{24} * 1024);
    for (std::size_t index = 0; index < held.size(); ++index) {
      held[index].what = index % 4 == 0 ? verb::nothing : verb::free;
    }
    run(owner, held);
    EXPECT_NE(take_one(owner, 300 * mib), nullptr);
    EXPECT_EQ(take_one(owner, (3000 * mib) + 1), nullptr);
  });
  EXPECT_THAT(printed, HasSubstr("1 request failed, the largest for 3145728001 bytes (2.9 GiB)"));
  EXPECT_NEAR(std::stod(printed.substr(printed.find("about ") + 6)), 192 + 300, 50) << printed;
}

TEST_F(exhaustion, is_not_a_bad_alignment_which_leaves_the_message_for_a_real_one) {
  const std::string printed = printed_by(plain().limit(8 * mib), [](const heap& owner) {
    EXPECT_EQ(run_one(owner, {verb::aligned_alloc, nullptr, 64, 48}).block, nullptr);
    EXPECT_EQ(owner.stats().failed_requests, 1U);
    EXPECT_EQ(take_one(owner, 9 * mib), nullptr);
  });
  EXPECT_THAT(printed, testing::ContainsRegex("invalid request by .*: the alignment 48 is not a "));
  EXPECT_THAT(printed, HasSubstr(": 1 request failed, the largest for 9437184 bytes"));
}

TEST_F(exhaustion, is_not_a_calloc_that_overflows) {
  const std::string printed = printed_by(plain(), [](const heap& owner) {
    const std::size_t huge = std::size_t{1} << 40;
    EXPECT_EQ(run_one(owner, {verb::calloc_square, nullptr, huge}).block, nullptr);
  });
  EXPECT_THAT(printed, HasSubstr("calloc of 1099511627776 times 1099511627776 bytes overflows"));
  EXPECT_THAT(printed, Not(HasSubstr("out of memory")));
}

TEST_F(exhaustion, is_not_a_realloc_that_cannot_shrink) {
  const options strict = plain().limit(4 * mib).set("on-oom", "trap");
  EXPECT_EQ(printed_by(strict,
                       [](const heap& owner) {
                         unsigned char* const block = take_one(owner, 2 * mib);
                         EXPECT_EQ(run_one(owner, {verb::realloc, block, 20}).block, block);
                         EXPECT_EQ(owner.stats().failed_requests, 0U);
                       }),
            "");
}

// Neither ending runs an exit handler or a destructor.
[[noreturn]] void abort_after_fault(const options& settings, verb what) {
  const heap owner(settings);
  orders all(1U << 14, {what, nullptr, 1000});
  if (try_to_run(owner.ref(), all)) std::_Exit(0);
  std::abort();
}

TEST_F(exhaustion, is_reported_though_the_kernel_then_faults) {
  EXPECT_DEATH(abort_after_fault(plain().limit(8 * mib), verb::malloc_and_use),
               "lanemalloc: out of memory.*1000 bytes.*limit is 8 MiB");
}

TEST_F(exhaustion, traps_if_asked_to) {
  setenv("LANEMALLOC_ON_OOM", "trap", 1);
  EXPECT_DEATH(abort_after_fault(plain().limit(8 * mib), verb::malloc),
               "lanemalloc: out of memory.*1000 bytes.*limit is 8 MiB");
}

TEST_F(exhaustion, ends_when_the_limit_is_raised) {
  const heap owner(plain().limit(8 * mib));
  EXPECT_LT(take(owner, 100, mib).size(), 8U);
  owner.set_limit((200 * mib) + 1);
  EXPECT_EQ(owner.stats().limit_bytes, 200 * mib);
  EXPECT_EQ(take(owner, 100, mib).size(), 100U);
  EXPECT_THAT(owner.verify(), IsEmpty());
}

TEST_F(exhaustion, a_lowered_limit_counts_what_survivors_keep_mapped) {
  const heap owner(plain());
  orders held = take(owner, 600, mib);
  std::sort(held.begin(), held.end(),
            [](const order& a, const order& b) { return a.block < b.block; });
  unsigned char* const survivor = held.back().block;
  held.pop_back();
  write(owner, survivor, 1000);
  run(owner, held, verb::free);

  owner.set_limit(200 * mib);
  EXPECT_LE(owner.stats().mapped_bytes, 200 * mib);
  EXPECT_GE(take(owner, 600, mib).size(), 120U);
  EXPECT_EQ(owner.stats().mapped_bytes, 200 * mib);
  EXPECT_TRUE(is_as_written(owner, survivor, 1000));
  EXPECT_THAT(owner.verify(), IsEmpty());
}

TEST_F(exhaustion, a_limit_below_the_live_blocks_keeps_them_and_stops_growth) {
  const heap owner(plain());
  const orders held = take(owner, 100, mib);
  owner.set_limit(8 * mib);
  const std::size_t mapped = owner.stats().mapped_bytes;
  EXPECT_LT(take(owner, 100, mib).size(), 100U);
  EXPECT_EQ(owner.stats().mapped_bytes, mapped);
  write(owner, held.back().block, 1000);

  EXPECT_THAT(test::error_from([&] { owner.set_limit(mib); }), HasSubstr("too small"));
  EXPECT_EQ(owner.stats().limit_bytes, 8 * mib);
}

TEST_F(exhaustion, a_limit_that_the_metadata_of_the_peak_would_fill_is_refused) {
  const heap owner(plain());
  free_one(owner, take_one(owner, 1000 * mib));
  owner.trim();
  const std::size_t least = owner.stats().mapped_bytes + (2 * mib);
  EXPECT_THAT(test::error_from([&] { owner.set_limit(least - 1); }),
              HasSubstr("at least " + std::to_string(least / mib) + " MiB"));
  owner.set_limit(least);
  EXPECT_NE(take_one(owner, 2 * mib), nullptr);
  EXPECT_EQ(owner.stats().mapped_bytes, least);
}

}  // namespace
}  // namespace lanemalloc::diagnostics
