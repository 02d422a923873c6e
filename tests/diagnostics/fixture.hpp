#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "diagnostics/kernels.hpp"
#include "diagnostics/messages.hpp"
#include "support/gpu.hpp"
#include "support/heaps.hpp"

namespace lanemalloc::diagnostics {

using test::mib;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using orders = std::vector<order>;

inline std::string address(const void* pointer) {
  return detail::format_address(reinterpret_cast<std::uint64_t>(pointer));
}

inline std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class fixture : public test::clean_environment {
 protected:
  void SetUp() override {
    if (is_on_gpu()) LANEMALLOC_SKIP_WITHOUT_GPU();
    // A forked child could not use CUDA.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

  static bool is_on_gpu() { return tested_device() != host_device; }
  static options plain() { return options().device(tested_device()); }
  static options checked() { return plain().set("check", "1").set("error-status", "0"); }

  static orders run(const heap& owner, orders all) {
    EXPECT_TRUE(try_to_run(owner.ref(), all));
    return all;
  }
  static orders run(const heap& owner, orders all, verb what) {
    for (order& each : all) each.what = what;
    return run(owner, all);
  }
  static order run_one(const heap& owner, order only) { return run(owner, {only}).front(); }

  // Those that got a block.
  static orders take(const heap& owner, std::size_t count, std::size_t bytes) {
    orders all = run(owner, orders(count, {verb::malloc, nullptr, bytes}));
    all.erase(std::remove_if(all.begin(), all.end(),
                             [](const order& each) { return each.block == nullptr; }),
              all.end());
    return all;
  }
  static unsigned char* take_one(const heap& owner, std::size_t bytes) {
    return run_one(owner, {verb::malloc, nullptr, bytes}).block;
  }
  static void free_one(const heap& owner, unsigned char* block) {
    run_one(owner, {verb::free, block});
  }
  static void write(const heap& owner, unsigned char* start, std::size_t bytes = 1) {
    run_one(owner, {verb::fill, start, bytes, 7});
  }
  static bool is_as_written(const heap& owner, unsigned char* start, std::size_t bytes) {
    return run_one(owner, {verb::count_others, start, bytes, 7}).bytes == 0;
  }

  static void await_growth(const heap& owner) {
    detail::link_state link{};
    ASSERT_TRUE(copy_to_host(&link, test::link_of(owner), sizeof link));
    test::await_growth(link);
  }

  // All that a heap prints from its making to its end.
  template <class Use>
  static std::string printed_by(const options& settings, Use use) {
    testing::internal::CaptureStderr();
    {
      const heap owner(settings);
      use(owner);
    }
    return testing::internal::GetCapturedStderr();
  }
};

}  // namespace lanemalloc::diagnostics
