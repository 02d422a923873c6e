// Tracks the loan: pages above `cache_pages` that the slab cache may hold until a shortage.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A shortage recalls the loan, and only growth or a trim allows a new one. So sizes that alternate
// in the same pages cost one idle reclaim in all, and not one for each change of size.
//
// This orders nothing. A cached slab that a recall misses stays idle until the next idle reclaim.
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

  // Whether there may be cached slabs to reclaim. This and the next two need the growth lock.
  [[nodiscard]] LANEMALLOC_INLINE bool recall() const {
    if (!is_in_use()) return false;
    Platform::exchange(state_, recalled, order::relaxed);
    return true;
  }

  LANEMALLOC_INLINE void renew() const { Platform::fetch_and(state_, in_use, order::relaxed); }

  // For a trim: forgets the loan, so that the next borrow() starts a new one.
  LANEMALLOC_INLINE void end() const { Platform::exchange(state_, 0U, order::relaxed); }

 private:
  static constexpr u32 in_use = 1;
  static constexpr u32 recalled = 2;

  u32* state_;
};

}  // namespace lanemalloc::detail
