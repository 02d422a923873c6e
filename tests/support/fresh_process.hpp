// Runs a test's body in a process of its own, for what happens only once in a process.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <iostream>

namespace lanemalloc::test {

// GoogleTest prints nothing in a child, so this writes out its failures.
[[noreturn]] inline void run_and_exit(const std::function<void()>& body) {
  body();
  const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  std::exit(result.Failed() ? 1 : 0);
}

// The process has to exit with `status`, having written what `stderr_pattern` matches: by default
// nothing.
inline void in_fresh_process(const std::function<void()>& body, const char* stderr_pattern = "^$",
                             int status = 0) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_and_exit(body), testing::ExitedWithCode(status), stderr_pattern);
}

}  // namespace lanemalloc::test
