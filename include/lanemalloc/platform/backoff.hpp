#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// Paces a polling loop with ever longer pauses, so that thousands of waiting waves do not crowd out
// the one they wait for.
template <class Platform>
class pacer {
 public:
  LANEMALLOC_INLINE explicit pacer(u32 longest_pause_ns) : longest_ns_(longest_pause_ns) {}

  [[nodiscard]] LANEMALLOC_INLINE u32 next_ns() const { return next_ns_; }

  LANEMALLOC_INLINE void pause() {
    Platform::pause(next_ns_);
    next_ns_ = min_of(next_ns_ + (next_ns_ / 4), longest_ns_);
  }

 private:
  u32 longest_ns_;
  u32 next_ns_ = 64;
};

// A pacer with a budget. It adds up its pauses instead of reading a clock: time in which the waiter
// is not running at all (under a debugger, or while another process has the GPU) does not count.
template <class Platform>
class backoff {
 public:
  LANEMALLOC_INLINE backoff(u64 budget_ns, u32 longest_pause_ns)
      : left_ns_(budget_ns), pace_(longest_pause_ns) {}

  // False once the budget is spent.
  LANEMALLOC_INLINE bool pause() {
    if (left_ns_ < pace_.next_ns()) return false;
    left_ns_ -= pace_.next_ns();
    pace_.pause();
    return true;
  }

 private:
  u64 left_ns_;
  pacer<Platform> pace_;
};

}  // namespace lanemalloc::detail
