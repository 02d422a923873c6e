// The pages that stock may hold only for as long as the heap need not grow.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A shortage recalls the loan, and only growth renews it. So sizes that take turns in the same
// pages cost one sweep, and not one for each turn.
//
// This orders nothing. Stock that a recall misses is idle until the next sweep, like any other.
template <class Platform>
class cache_loan {
 public:
  LANEMALLOC_INLINE explicit cache_loan(heap_map map) : state_(&map.header()->loan_state) {}

  [[nodiscard]] LANEMALLOC_INLINE bool borrow() const {
    const u32 state = Platform::load(state_, order::relaxed);
    if (state == 0) Platform::fetch_or(state_, in_use, order::relaxed);
    return (state & recalled) == 0;
  }

  [[nodiscard]] LANEMALLOC_INLINE bool is_in_use() const {
    return (Platform::load(state_, order::relaxed) & in_use) != 0;
  }

  // Whether there may be stock to take back. This and what follows are for the wave that holds the
  // lock of passes.
  [[nodiscard]] LANEMALLOC_INLINE bool recall() const {
    if (!is_in_use()) return false;
    Platform::exchange(state_, recalled, order::relaxed);
    return true;
  }

  LANEMALLOC_INLINE void renew() const { Platform::fetch_and(state_, in_use, order::relaxed); }

  // Before a sweep that no shortage has caused. Whoever borrows next starts a new loan.
  LANEMALLOC_INLINE void end() const { Platform::exchange(state_, 0U, order::relaxed); }

 private:
  static constexpr u32 in_use = 1;
  static constexpr u32 recalled = 2;

  u32* state_;
};

}  // namespace lanemalloc::detail
