#include "heap/final_report.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lanemalloc/heap.hpp>

namespace lanemalloc::test {
namespace {

template <class Result>
Result unreadable() {
  throw error("lanemalloc: the device is lost");
}

std::string printed_by(detail::final_report& report) {
  testing::internal::CaptureStderr();
  report.print(false);
  return testing::internal::GetCapturedStderr();
}

detail::settings checked_with_statistics() {
  detail::settings chosen;
  chosen.check = chosen.prints_stats = true;
  return chosen;
}

TEST(final_report, has_the_statistics_even_if_the_check_for_leaks_fails) {
  const detail::settings chosen = checked_with_statistics();
  detail::final_report report(chosen, 0);
  report.read(true, unreadable<detail::inspection>, [] { return detail::summary{}; });
  EXPECT_THAT(printed_by(report),
              testing::StartsWith("lanemalloc: the device is lost\n"
                                  "lanemalloc: so it could not check the heap for leaks\n"
                                  "lanemalloc: the heap on GPU 0"));
}

TEST(final_report, keeps_what_it_has_read_if_a_later_reading_fails) {
  const detail::settings chosen = checked_with_statistics();
  detail::final_report report(chosen, 0);
  report.read(true, [] { return detail::inspection{}; }, [] { return detail::summary{}; });
  report.read(true, unreadable<detail::inspection>, unreadable<detail::summary>);
  EXPECT_THAT(printed_by(report), testing::StartsWith("lanemalloc: the heap on GPU 0"));
}

}  // namespace
}  // namespace lanemalloc::test
