// Polling loops pause ever longer, so that thousands of waiting waves do not crowd out the one they
// wait for. A wait that lasts may be for a lane of the same wave, and so it begins to yield.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// Far more than any healthy wait takes.
constexpr u32 long_wait_ns = 250'000'000;

template <class Time>
LANEMALLOC_INLINE u32 next_pause_ns(Time waited_ns, u32 longest_ns) {
  return static_cast<u32>(min_of((waited_ns / 4) + 64, Time{longest_ns}));
}

// Paces a wait that has no end of its own.
template <class Platform>
class pacer {
 public:
  LANEMALLOC_INLINE explicit pacer(u32 longest_pause_ns) : longest_ns_(longest_pause_ns) {}

  LANEMALLOC_INLINE void pause() {
    const u32 ns = next_pause_ns(waited_ns_, longest_ns_);
    waited_ns_ = min_of(waited_ns_ + ns, u32{long_wait_ns});
    Platform::pause(ns);
    if (waited_ns_ == long_wait_ns) Platform::pause(0);
  }

 private:
  u32 longest_ns_;
  u32 waited_ns_ = 0;
};

// Paces a wait that has a budget, and yields in its second half. It adds up its pauses instead of
// reading a clock: time in which the waiter is not running at all (under a debugger, or while
// another process has the GPU) does not count.
template <class Platform>
class backoff {
 public:
  LANEMALLOC_INLINE backoff(u64 budget_ns, u32 longest_pause_ns)
      : budget_ns_(budget_ns), longest_ns_(longest_pause_ns) {}

  // False once the budget is spent.
  LANEMALLOC_INLINE bool pause() {
    const u32 ns = next_pause_ns(waited_ns_, longest_ns_);
    waited_ns_ += ns;
    if (waited_ns_ > budget_ns_) return false;
    Platform::pause(ns);
    if (waited_ns_ > budget_ns_ / 2) Platform::pause(0);
    return true;
  }

 private:
  u64 budget_ns_;
  u64 waited_ns_ = 0;
  u32 longest_ns_;
};

}  // namespace lanemalloc::detail
