// Large blocks among small ones: where they go, and how memory is moved to make room for them.
#include <cmath>
#include <ostream>
#include <random>
#include <utility>

#include "diagnostics/fixture.hpp"

namespace lanemalloc::diagnostics {
namespace {

struct size_law {
  const char* name;
  double (*size_at)(double);  // of a number from [0, 1)
  std::size_t limit;
};
std::ostream& operator<<(std::ostream& out, const size_law& law) { return out << law.name; }

constexpr double largest_bytes = 64 * mib;
double power_law(double at) { return std::min(1024 / (1 - at), largest_bytes); }
double every_doubling_alike(double at) { return 16 * std::pow(largest_bytes / 16, at); }
double rarely_large(double at) {
  constexpr double rare = 1.0 / 4096;
  return at < rare ? largest_bytes / 4 * std::exp2(2 * at / rare) : 16 * std::exp2(8 * at);
}

class churning : public fixture {
 protected:
  // Replaces an eighth of the blocks at a time, with up to `most_bytes` live from the last of
  // `filling_rounds` on. `size_at` takes a number from [0, 1), and the round. Returns the peak.
  template <class Law>
  static std::size_t churn(const heap& owner, std::size_t most_bytes, int rounds, Law size_at,
                           int filling_rounds = 1) {
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the run is to repeat
    orders held;
    std::size_t live = 0;
    std::size_t peak = 0;
    for (int round = 0; round < rounds; ++round) {
      orders freed;
      std::erase_if(held, [&](const order& each) {
        if (random() % 8 != 0) return false;
        freed.push_back(each);
        live -= each.bytes;
        return true;
      });
      if (!freed.empty()) run(owner, freed, verb::free);
      const std::size_t target = most_bytes / filling_rounds * std::min(round + 1, filling_rounds);
      orders wanted;
      for (;;) {
        const auto bytes =
            static_cast<std::size_t>(size_at(std::generate_canonical<double, 50>(random), round));
        if (live + bytes > target) break;
        live += bytes;
        wanted.push_back({.what = verb::malloc, .bytes = bytes});
      }
      peak = std::max(peak, live);
      if (!wanted.empty()) std::ranges::copy(run(owner, wanted), std::back_inserter(held));
    }
    EXPECT_EQ(owner.stats().live_blocks, held.size());
    EXPECT_THAT(owner.verify(), IsEmpty());
    return peak;
  }

  static void expect_little_mapped_once_idle(const heap& owner, std::size_t peak) {
    const std::size_t bound = (peak * 3 / 2) + (128 * mib);
    // Only a heap on a GPU trims itself.
    if (!is_on_gpu()) owner.trim();
    EXPECT_TRUE(test::eventually([&] { return owner.stats().mapped_bytes <= bound; }))
        << owner.stats().mapped_bytes << " bytes are mapped, which is over " << bound;
  }
};

class placement : public churning, public testing::WithParamInterface<size_law> {
 protected:
  static double size_at(double at, int /*round*/) { return GetParam().size_at(at); }
};

template <int Doublings>
double up_from_16_bytes(double at) {
  return 16 * std::exp2(Doublings * at);
}

// docs/design.md has the caveat on a power law under a lower limit. With no long run, as in the
// last two, only its frees tell a heap that it is churning.
INSTANTIATE_TEST_SUITE_P(
    sizes, placement,
    testing::Values(size_law{"power_law", power_law, 8192 * mib},
                    size_law{"every_doubling_alike", every_doubling_alike, 2048 * mib},
                    size_law{"rarely_large", rarely_large, 2048 * mib},
                    size_law{"up_to_64_kib", up_from_16_bytes<12>, 512 * mib},
                    size_law{"up_to_1_mib", up_from_16_bytes<16>, 1024 * mib}));

TEST_P(placement, gives_no_null_below_four_fifths_of_the_limit) {
  const heap owner(plain().limit(GetParam().limit));
  churn(owner, GetParam().limit / 100 * 79, 64, size_at);
  EXPECT_EQ(owner.stats().failed_requests, 0U);
}

TEST_P(placement, keeps_little_more_than_the_peak_mapped_once_it_is_idle) {
  // One growth more or less counts most in a small heap, and in one that churns while it fills.
  for (const auto& [most_bytes, filling_rounds] :
       {std::pair(164 * mib, 1), {328 * mib, 12}, {1024 * mib, 1}}) {
    const heap owner(plain().limit(6144 * mib));
    expect_little_mapped_once_idle(owner, churn(owner, most_bytes, 64, size_at, filling_rounds));
  }
}

TEST_F(churning, maps_no_more_for_having_refused_a_huge_block) {
  printed_by(plain().limit(6144 * mib), [](const heap& owner) {
    EXPECT_EQ(take_one(owner, 8192 * mib), nullptr);
    const std::size_t peak =
        churn(owner, 164 * mib, 32, [](double at, int) { return up_from_16_bytes<12>(at); });
    expect_little_mapped_once_idle(owner, peak);
  });
}

// Slabs that were all refilled alike would each keep some live block, and so every mapping.
TEST_F(churning, lets_long_runs_slowly_take_the_place_of_slabs) {
  constexpr std::size_t limit = 2048 * mib;
  constexpr int rounds = 240;
  const heap owner(plain().limit(limit));
  churn(owner, limit / 100 * 75, rounds, [](double at, int round) {
    const double rare = (1 + (5.0 * round / rounds)) / 2048;
    return at < rare ? 8.0 * mib : 8192 * std::exp2(at);
  });
  EXPECT_EQ(owner.stats().failed_requests, 0U);
}

TEST_F(churning, tolerates_no_more_half_free_slabs_for_having_many_runs) {
  constexpr std::size_t bytes = 4096;
  const heap owner(plain().limit(8192 * mib));
  take(owner, 2000, mib);
  orders small = take(owner, 256 * mib / bytes, bytes);
  std::ranges::sort(small, {}, &order::block);
  for (std::size_t index = 0; index < small.size(); ++index) {
    small[index].what = index % 4 == 0 ? verb::nothing : verb::free;
  }
  run(owner, small);
  const std::size_t peak = owner.stats().peak_bytes;
  take(owner, 64 * mib / bytes, bytes);
  EXPECT_LT(owner.stats().peak_bytes, peak + (32 * mib));
  EXPECT_THAT(owner.verify(), IsEmpty());
}

using remapping = fixture;

TEST_F(remapping, serves_a_block_that_is_longer_than_any_hole) {
  constexpr std::size_t bytes = 16 * mib;
  const heap owner(plain().limit(256 * mib));
  std::vector<unsigned char*> blocks;
  for (int count = 0; count < 14; ++count) {
    blocks.push_back(take_one(owner, bytes));
    write(owner, blocks.back() + bytes - 64, 64);
  }
  std::ranges::sort(blocks);
  for (std::size_t index = 0; index < blocks.size(); index += 2) free_one(owner, blocks[index]);

  unsigned char* const longer = take_one(owner, 6 * bytes);
  ASSERT_NE(longer, nullptr);
  for (std::size_t offset = 0; offset < 6 * bytes; offset += bytes)
    write(owner, longer + offset, 64);
  for (std::size_t index = 1; index < blocks.size(); index += 2) {
    EXPECT_TRUE(is_as_written(owner, blocks[index] + bytes - 64, 64));
  }
  EXPECT_LE(owner.stats().mapped_bytes, 256 * mib);
  EXPECT_THAT(owner.verify(), IsEmpty());
}

TEST_F(remapping, gives_nothing_back_for_a_block_that_would_not_fit_anyway) {
  printed_by(plain().limit(256 * mib), [](const heap& owner) {
    orders held = take(owner, 14, 16 * mib);
    held.resize(4);
    run(owner, held, verb::free);
    const std::size_t mapped = owner.stats().mapped_bytes;
    EXPECT_EQ(take_one(owner, 128 * mib), nullptr);
    EXPECT_GE(owner.stats().mapped_bytes, mapped);
  });
}

TEST_F(remapping, leaves_the_reserve_where_it_is) {
  const std::string printed =
      printed_by(plain().limit(256 * mib).reserve(256 * mib), [](const heap& owner) {
        orders held = take(owner, 14, 16 * mib);
        std::ranges::sort(held, {}, &order::block);
        for (std::size_t index = 0; index < held.size(); index += 2)
          free_one(owner, held[index].block);
        EXPECT_EQ(take_one(owner, 96 * mib), nullptr);
        EXPECT_EQ(owner.stats().growths, 0U);
      });
  EXPECT_THAT(printed, HasSubstr("The cause is fragmentation"));
}

TEST_F(remapping, is_not_blamed_for_a_negative_size) {
  const std::string printed = printed_by(
      plain(), [](const heap& owner) { EXPECT_EQ(take_one(owner, ~std::size_t{0}), nullptr); });
  EXPECT_THAT(printed, testing::AllOf(HasSubstr("out of memory"), Not(HasSubstr("fragmentation"))));
}

TEST_F(remapping, cannot_use_short_holes_and_then_the_message_blames_fragmentation) {
  const std::string printed = printed_by(plain().limit(128 * mib), [](const heap& owner) {
    orders held = take(owner, 120, mib);
    std::ranges::sort(held, {}, &order::block);
    for (std::size_t index = 0; index < held.size(); ++index) {
      held[index].what = index % 2 == 0 ? verb::free : verb::nothing;
    }
    run(owner, held);
    EXPECT_EQ(take_one(owner, 16 * mib), nullptr);
  });
  EXPECT_THAT(printed, HasSubstr("The cause is fragmentation"));
}

}  // namespace
}  // namespace lanemalloc::diagnostics
