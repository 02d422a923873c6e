// Each call of each driver function that a heap makes in its life fails in turn.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "heap/maintenance_runner.hpp"
#include "support/fake_cuda/fixture.hpp"
#include "support/heap_life.hpp"

namespace lanemalloc::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;

// ThreadSanitizer is slow to make a heap, so it sees only each function's first call fail.
#ifdef __SANITIZE_THREAD__
constexpr int most_turns = 1;
#else
constexpr int most_turns = std::numeric_limits<int>::max();
#endif

// If one of these fails, its object stays, and there is nothing that a caller could do about it.
bool gives_back(std::string_view function) {
  for (const char* verb : {"Release", "Destroy", "Free", "Unmap", "Unregister", "Unload", "Pop"}) {
    if (function.find(verb) != std::string_view::npos) return true;
  }
  return function == "cuThreadExchangeStreamCaptureMode";
}

bool enters(std::string_view function) {
  return function == "cuCtxGetId" || function == "cuCtxPushCurrent_v2";
}

// The counters are shared with the service thread, and carry no data.
class fault {
 public:
  // A `lasting` one is like a kernel's fault or a lost device: every later call fails too.
  fault(std::string_view function, int turn, bool lasting) {
    fake_cuda::set_hook([=, this](std::string_view call) {
      if (call == function && seen_.fetch_add(1, std::memory_order_relaxed) == turn) {
        has_struck_.store(true, std::memory_order_relaxed);
        return fake_cuda::error_unknown;
      }
      return lasting && has_struck() ? fake_cuda::error_unknown : 0;
    });
  }
  fault(const fault&) = delete;
  fault& operator=(const fault&) = delete;
  ~fault() { fake_cuda::set_hook({}); }

  [[nodiscard]] bool has_struck() const { return has_struck_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int> seen_ = 0;
  std::atomic<bool> has_struck_ = false;
};

struct setting {
  const char* name;
  bool virtual_memory = true;
  bool has_context = true;  // the program has used CUDA before it makes the heap
  bool lasting = false;
  bool is_checked = false;
  bool is_full = false;

  friend void PrintTo(const setting& shown, std::ostream* out) { *out << shown.name; }
};

class fault_sweep : public fake_cuda_test, public testing::WithParamInterface<setting> {
 protected:
  static void power_on() {
    fake_cuda::power_on({.virtual_memory = GetParam().virtual_memory});
    fake_cuda::define_kernel(detail::maintenance_kernel().name, [](void** arguments) {
      detail::maintenance_kernel().on_host(*arguments);
    });
    if (GetParam().is_checked) setenv("LANEMALLOC_CHECK", "1", 1);
    if (GetParam().has_context) fake_cuda::enter_primary_context(0);
  }

  static std::map<std::string, int> calls_in_a_life() {
    std::mutex mutex;
    std::map<std::string, int> calls;
    power_on();
    fake_cuda::set_hook([&](std::string_view call) {
      const std::scoped_lock lock(mutex);
      ++calls[std::string(call)];
      return 0;
    });
    holder owner;
    for (const step& next : life<0>)
      EXPECT_EQ(complaint_of(next, owner), std::nullopt) << next.name;
    owner.reset();
    expect_clean();
    return calls;
  }

  static void live_through(std::string_view function, int turn) {
    SCOPED_TRACE(testing::Message() << "call " << turn + 1 << " of " << function);
    const bool lasting = GetParam().lasting;
    power_on();
    const fault injected(function, turn, lasting);
    holder owner;
    for (const step& next : life<0>) {
      SCOPED_TRACE(next.name);
      const std::optional<std::string> complaint = complaint_of(next, owner);
      if (!complaint) continue;
      EXPECT_TRUE(injected.has_struck()) << *complaint;
      EXPECT_THAT(*complaint, testing::StartsWith("lanemalloc: "));
      EXPECT_THAT(*complaint, AnyOf(HasSubstr("CUDA_ERROR_UNKNOWN"), HasSubstr("context")));
      if (lasting) break;
      EXPECT_EQ(complaint_of(next, owner), std::nullopt) << "the fault has passed";
      if (!owner) break;
    }
    const bool struck_in_use = injected.has_struck();
    owner.reset();

    // A context that cannot be entered looks like one that is gone, and its objects with it.
    if (lasting || gives_back(function) || (!struck_in_use && enters(function))) return;
    EXPECT_THAT(fake_cuda::violations(), testing::IsEmpty());
    EXPECT_THAT(fake_cuda::live_objects(), testing::IsEmpty());
    EXPECT_EQ(fake_cuda::context_stack_depth(), GetParam().has_context ? 1U : 0U);
  }
};

TEST_P(fault_sweep, each_failure_is_named_and_costs_no_hang_or_leak) {
  const std::map<std::string, int> calls = calls_in_a_life();
  ASSERT_TRUE(calls.contains(GetParam().virtual_memory ? "cuMemCreate" : "cuMemAlloc_v2"));
  for (const auto& [function, count] : calls) {
    // Every step enters and leaves the context alike, so one setting is enough to try them all.
    const bool is_routine = function.starts_with("cuCtx") || function.starts_with("cuThread");
    const int turns = std::min({count, most_turns, is_routine && !GetParam().is_full ? 2 : count});
    for (int turn = 0; turn < turns; ++turn) live_through(function, turn);
  }
  fake_cuda::power_on();
}

const std::vector<setting> settings = {
    {.name = "once", .is_full = true},
#ifndef __SANITIZE_THREAD__
    {.name = "for_good", .lasting = true},
    {.name = "with_checks_and_before_any_context", .has_context = false, .is_checked = true},
    {.name = "in_a_fixed_region", .virtual_memory = false},
#endif
};
INSTANTIATE_TEST_SUITE_P(calls_fail, fault_sweep, testing::ValuesIn(settings));

}  // namespace
}  // namespace lanemalloc::test
