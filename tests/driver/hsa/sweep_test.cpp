// Each call of each HSA function that a heap or a launch makes fails in turn.
#include <atomic>
#include <map>
#include <mutex>
#include <ostream>

#include "driver/hsa/fixture.hpp"
#include "support/heap_life.hpp"

namespace lanemalloc::test {
namespace {

// If one of these fails, its object stays, and there is nothing that a caller could do about it.
bool returns_an_object(std::string_view function) {
  for (const char* verb : {"_release", "_destroy", "_free", "_unmap"}) {
    if (function.ends_with(verb)) return true;
  }
  return false;
}

bool run_a_kernel(holder& /*owner*/) {
  fake_hsa::define_kernel("numbered", [](const packet&) { return HSA_STATUS_SUCCESS; });
  loaded_sample sample;
  sample.launch_numbered(0);
  sample.launches.wait();
  return sample.code.find_global("counter").has_value();
}

struct sweep {
  const char* name;
  std::vector<step> steps = life<amd_device(0)>;
  bool virtual_memory = true;
  bool lasting = false;  // as when the device is lost: every later call fails too
  int most_turns = 1000;

  friend void PrintTo(const sweep& shown, std::ostream* out) { *out << shown.name; }
};

class hsa_sweep : public fake_hsa_test, public testing::WithParamInterface<sweep> {
 protected:
  // Counts the calls in `calls_`, and fails one.
  void start(std::string_view function, int turn) {
    power_on({.gpus = {{"gfx942", 1}}, .virtual_memory = GetParam().virtual_memory});
    calls_.clear();
    has_struck_.store(false, std::memory_order_relaxed);
    fake_hsa::set_hook([=, this](std::string_view call) {
      const std::scoped_lock lock(mutex_);
      const bool strikes = calls_[std::string(call)]++ == turn && call == function;
      if (strikes) has_struck_.store(true, std::memory_order_relaxed);
      return strikes || (GetParam().lasting && has_struck()) ? HSA_STATUS_ERROR_FATAL
                                                             : HSA_STATUS_SUCCESS;
    });
  }

  // Returns the count of complaints.
  int live_through(std::string_view function, int turn) {
    SCOPED_TRACE(testing::Message() << "call " << turn + 1 << " of " << function);
    start(function, turn);
    int complaints = 0;
    holder owner;
    for (const step& next : GetParam().steps) {
      const std::optional<std::string> complaint = complaint_of(next, owner);
      if (!complaint) continue;
      ++complaints;
      EXPECT_TRUE(has_struck()) << next.name << ": " << *complaint;
      EXPECT_THAT(*complaint, AllOf(testing::StartsWith("lanemalloc: "),
                                    HasSubstr(" failed with HSA_STATUS_ERROR_FATAL")));
      if (GetParam().lasting) break;
      EXPECT_THAT(*complaint, HasSubstr(function));
      EXPECT_EQ(complaint_of(next, owner), std::nullopt) << next.name << ", after the fault";
    }
    owner.reset();
    if (!GetParam().lasting && !returns_an_object(function)) expect_clean();
    return complaints;
  }

  [[nodiscard]] std::map<std::string, int> calls() const { return calls_; }

 private:
  // Relaxed: the flag carries no data.
  [[nodiscard]] bool has_struck() const { return has_struck_.load(std::memory_order_relaxed); }

  std::mutex mutex_;
  std::map<std::string, int> calls_;
  std::atomic<bool> has_struck_ = false;
};

TEST_P(hsa_sweep, each_failure_is_named_and_costs_no_hang_or_leak) {
  ASSERT_EQ(live_through("none", 0), 0);
  const std::map<std::string, int> in_a_life = calls();
  ASSERT_TRUE(in_a_life.contains("hsa_queue_create"));
  for (const auto& [function, count] : in_a_life) {
    int complaints = 0;
    for (int turn = 0; turn < std::min(count, GetParam().most_turns); ++turn) {
      complaints += live_through(function, turn);
    }
    // A process registers its handler once, and can do without.
    const bool may_be_silent = returns_an_object(function) || function.ends_with("event_handler");
    EXPECT_TRUE(complaints != 0 || may_be_silent) << function << " failed unnoticed";
  }
  power_on();
}

INSTANTIATE_TEST_SUITE_P(
    calls_fail, hsa_sweep,
    testing::Values(sweep{.name = "once"},
                    sweep{.name = "for_good", .lasting = true, .most_turns = 3},
                    sweep{.name = "in_a_fixed_region", .virtual_memory = false, .most_turns = 3},
                    sweep{.name = "in_a_launch", .steps = {{"run a kernel", run_a_kernel}}}));

}  // namespace
}  // namespace lanemalloc::test
