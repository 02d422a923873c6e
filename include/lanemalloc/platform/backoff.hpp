// Bounded waiting.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// Paces a polling loop with ever longer pauses, so that thousands of waiting waves do not crowd out
// the one they wait for. It adds up its pauses instead of reading a clock: time in which the waiter
// is not running at all (under a debugger, or while another process has the GPU) does not count.
template <class Platform>
class backoff {
 public:
  LANEMALLOC_INLINE backoff(u64 budget_ns, u32 longest_pause_ns)
      : left_ns_(budget_ns), longest_ns_(longest_pause_ns) {}

  // False once the budget is spent.
  LANEMALLOC_INLINE bool pause() {
    if (left_ns_ < next_ns_) return false;
    left_ns_ -= next_ns_;
    Platform::pause(next_ns_);
    next_ns_ = lesser(next_ns_ + (next_ns_ / 4), longest_ns_);
    return true;
  }

 private:
  u64 left_ns_;
  u32 longest_ns_;
  u32 next_ns_ = 64;
};

}  // namespace lanemalloc::detail
