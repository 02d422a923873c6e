#include "diagnostics/timeline.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace lanemalloc::detail {
namespace {

TEST(timeline, of_a_long_run_keeps_its_peaks_and_its_end) {
  timeline all;
  for (std::uint64_t step = 0; step < 1'000'000; ++step) {
    all.add({.time = static_cast<std::int64_t>(step * 5000),
             .live_bytes = step == 123'457 ? 999 : step % 7,
             .mapped_bytes = step == 654'321 ? 5000U : 1000U,
             .growths = step});
  }
  const std::vector<timeline_point>& points = all.points();
  EXPECT_LE(points.size(), most_timeline_entries);
  EXPECT_GE(points.size(), most_timeline_entries / 4);
  EXPECT_TRUE(std::ranges::is_sorted(points, {}, &timeline_point::time));
  EXPECT_EQ(std::ranges::max(points, {}, &timeline_point::live_bytes).time, 123'457 * 5000);
  EXPECT_EQ(std::ranges::max(points, {}, &timeline_point::mapped_bytes).mapped_bytes, 5000U);
  EXPECT_EQ(points.back().growths, 999'999U);
}

TEST(kernel_spans, of_few_launches_are_apart_and_end_where_the_next_begins) {
  kernel_spans all;
  all.add("make", 1, 10, 70);
  all.add("make", 1, 20, 70);
  all.add("drop", 2, 30, 70);
  all.add("make", 3, 500, 560);
  ASSERT_EQ(all.spans().size(), 3U);
  EXPECT_EQ(all.spans()[0].end, 30);
  EXPECT_EQ(all.spans()[0].launches, 1U);
  EXPECT_EQ(*all.spans()[1].name, "drop");
  EXPECT_EQ(all.spans()[1].end, 70);
}

TEST(kernel_spans, of_a_million_launches_count_them_all) {
  kernel_spans all;
  for (std::uint32_t launch = 0; launch < 1'000'000; ++launch) {
    const std::int64_t time = launch * std::int64_t{9000};
    all.add(launch % 3 == 0 ? "make" : "drop", launch, time, time + 100);
  }
  EXPECT_LE(all.spans().size(), most_timeline_entries);
  std::uint64_t launches = 0;
  for (const kernel_span& each : all.spans()) launches += each.launches;
  EXPECT_EQ(launches, 1'000'000U);
}

TEST(kernel_spans, of_ever_new_kernels_are_bounded) {
  kernel_spans all;
  for (std::uint32_t launch = 0; launch < 10'000; ++launch) {
    all.add(std::to_string(launch), launch, launch, launch + 1);
  }
  EXPECT_EQ(all.spans().size(), most_timeline_entries);
}

}  // namespace
}  // namespace lanemalloc::detail
