// Long runs: a soak at the limit, and fragmentation. A back end is a class with:
//
//   static constexpr int device;
//   static constexpr u32 threads;
//   static constexpr u64 soak_limit, soak_operations;    the latter is the default
//   static constexpr sizes soak_mix;
//   static constexpr u32 most_turnovers;                 cuts each phase of the soak short
//   static constexpr u32 fragmentation_rounds;
//   explicit Backend(u32 places);                        makes that many zeroed words
//   u64* places();
//   tally launch(heap_ref, u32 threads, Kernel);         runs it to the end
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <lanemalloc/heap.hpp>
#include <string_view>

#include "core/endurance/kernels.hpp"
#include "core/endurance/meddler.hpp"
#include "support/gpu.hpp"

namespace lanemalloc::endurance {

constexpr u64 mib = u64{1} << 20;

// From the command line. Zero is the back end's default, and no limit.
struct soak_length {
  double operations = 0;
  double seconds = 0;
};
inline soak_length chosen_length;

inline int run_all(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  for (int index = 1; index < argc; index += 2) {
    const std::string_view flag = argv[index];
    char* end = nullptr;
    const double value = index + 1 < argc ? std::strtod(argv[index + 1], &end) : 0;
    if (!(value > 0) || *end != '\0' || (flag != "--operations" && flag != "--seconds")) {
      std::fprintf(stderr, "usage: %s [--operations N] [--seconds N] [--gtest_...]\n", argv[0]);
      return 2;
    }
    (flag == "--operations" ? chosen_length.operations : chosen_length.seconds) = value;
  }
  return RUN_ALL_TESTS();
}

// How many blocks of a mix add up to `bytes`, as requested.
inline u32 blocks_in(u64 bytes, sizes mix) {
  u64 sum = 0;
  for (u32 key = 0; key < parcel::key_count; ++key) sum += parcel::bytes_for(key, mix);
  return static_cast<u32>(bytes * parcel::key_count / sum);
}

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Backend>
class long_run : public ::testing::Test {
 protected:
  void SetUp() override {
    if (Backend::device != host_device) LANEMALLOC_SKIP_WITHOUT_GPU();
  }

  static void expect_sound_and_empty(const heap& used) {
    EXPECT_THAT(used.verify(), ::testing::IsEmpty());
    const statistics now = used.stats();
    EXPECT_EQ(now.live_blocks, 0U);
    EXPECT_EQ(now.invalid_frees, 0U);
    EXPECT_EQ(now.damaged_blocks, 0U);
  }

  static void run_soak(bool is_checked);

  static void fragment(sizes mix) {
    const heap tight(options().device(Backend::device).limit(256 * mib));
    const u32 blocks = blocks_in(128 * mib, mix);
    Backend machine(blocks);
    const shelf store{machine.places(), blocks, mix};
    const auto run = [&](u32 percent, bool refills, u32 salt) {
      return machine.launch(tight.ref(), Backend::threads,
                            churn{store, Backend::threads, percent, refills, salt});
    };

    tally all = run(100, true, 0);
    // From a few blocks, which leaves single holes, to nearly all, which leaves single survivors.
    detail::rng random(1);
    for (u32 round = 1; round <= Backend::fragmentation_rounds; ++round) {
      all.add(run(1 + random.below(99), true, round * 0x10001));
    }
    const statistics aged = tight.stats();
    EXPECT_EQ(aged.live_blocks, blocks);
    EXPECT_GE(aged.live_bytes, 127 * mib);
    all.add(run(100, false, 0));
    EXPECT_EQ(all.nulls, 0U);
    EXPECT_EQ(all.damaged, 0U);
    EXPECT_EQ(machine.launch(tight.ref(), 1, borrow{200 * mib}).nulls, 0U);
    expect_sound_and_empty(tight);
    std::printf("%llu operations; %.1f MiB live in %.1f MiB mapped\n", all.operations,
                static_cast<double>(aged.live_bytes) / mib,
                static_cast<double>(aged.mapped_bytes) / mib);
  }
};
TYPED_TEST_SUITE_P(long_run);

TYPED_TEST_P(long_run, flat_sizes_do_not_fragment_the_heap) { this->fragment(sizes::flat); }

TYPED_TEST_P(long_run, mostly_small_sizes_do_not_fragment_the_heap) {
  this->fragment(sizes::logarithmic);
}

struct phase {
  const char* name;
  u32 percent;    // of the limit, that the program tries to hold
  u32 turnovers;  // how many steps it takes for each place on the shelf
  bool surges = false;
  bool squeezes = false;
  tally done{};
  double seconds = 0;
  u64 live_bytes = 0;
  u64 trimmed_bytes = 0;
};

template <class Backend>
void long_run<Backend>::run_soak(bool is_checked) {
  constexpr u64 limit = Backend::soak_limit;
  options chosen;
  if (is_checked) chosen.set("check", "1");
  const heap used(chosen.device(Backend::device).limit(limit));
  // As under compute-sanitizer, which takes memory that is mapped during a kernel for unmapped.
  const bool is_reserved = used.stats().mapped_bytes == limit;
  const u32 places = blocks_in(limit, Backend::soak_mix);
  Backend machine(places);
  const shelf store{machine.places(), places, Backend::soak_mix};
  std::array<phase, 7> phases = {{{"surging", 10, 32, true},
                                  {"growing", 25, 48},
                                  {"crowded", 60, 16},
                                  {"near the limit", 80, 3},
                                  {"past the limit", 100, 1},
                                  {"limit moving", 50, 2, false, true},
                                  {"shrinking", 1, 32, true, true}}};

  const u64 goal = chosen_length.operations != 0 ? static_cast<u64>(chosen_length.operations)
                                                 : Backend::soak_operations;
  const auto start = std::chrono::steady_clock::now();
  tally all;
  u32 salt = 0;
  while (all.operations < goal && all.damaged == 0 && !HasFailure() &&
         (chosen_length.seconds == 0 || seconds_since(start) < chosen_length.seconds)) {
    for (phase& each : phases) {
      const auto began = std::chrono::steady_clock::now();
      const u32 steps =
          std::min(each.turnovers, Backend::most_turnovers) * (places / Backend::threads);
      meddler host(used, limit, each.squeezes && !is_reserved, salt += 0x10001);
      const u32 surge_pages = each.surges ? limit / 3 / detail::page_bytes : 0;
      const tally done = machine.launch(used.ref(), Backend::threads,
                                        trade{store, steps, each.percent, salt, surge_pages});
      each.trimmed_bytes += host.finish();
      each.done.add(done);
      all.add(done);
      each.seconds += seconds_since(began);
      each.live_bytes = used.stats().live_bytes;
      const u64 held =
          machine.launch(used.ref(), Backend::threads, sum_live_bytes{store, Backend::threads})
              .held_bytes;
      // A checked block is counted with its padding.
      EXPECT_TRUE(is_checked ? each.live_bytes >= held : each.live_bytes == held)
          << each.name << ": " << each.live_bytes << " B are live, and " << held << " B held";
    }
    EXPECT_THAT(used.verify(), ::testing::IsEmpty());
    all.add(machine.launch(used.ref(), Backend::threads,
                           churn{store, Backend::threads, 100, false, 0}));
    used.trim();
    std::printf("%.1f s: %llu operations\n", seconds_since(start), all.operations);
    std::fflush(stdout);
  }

  for (const phase& each : phases) {
    std::printf(
        "%-15s %11llu operations, %9llu NULLs, %5.1f s, %3llu%% of the limit live, %6llu MiB "
        "trimmed\n",
        each.name, each.done.operations, each.done.nulls, each.seconds,
        100 * each.live_bytes / limit, each.trimmed_bytes / mib);
  }
  const statistics last = used.stats();
  std::printf("%llu growths\n", u64{last.growths});
  EXPECT_GE(all.operations, goal);
  EXPECT_EQ(all.damaged, 0U);
  EXPECT_EQ(phases[1].done.nulls, 0U);
  EXPECT_GT(phases[4].done.nulls, 0U);
  EXPECT_GE(last.failed_requests, all.nulls);
  EXPECT_TRUE(is_reserved || last.mapped_bytes <= 16 * mib) << last.mapped_bytes;
  expect_sound_and_empty(used);
}

TYPED_TEST_P(long_run, soak) { this->run_soak(false); }

TYPED_TEST_P(long_run, soak_with_checks) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "too slow; the model puts checked heaps under ThreadSanitizer";
#endif
  this->run_soak(true);
}

REGISTER_TYPED_TEST_SUITE_P(long_run, flat_sizes_do_not_fragment_the_heap,
                            mostly_small_sizes_do_not_fragment_the_heap, soak, soak_with_checks);

}  // namespace lanemalloc::endurance
