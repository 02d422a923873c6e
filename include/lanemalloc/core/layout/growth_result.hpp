// The outcome of a growth pass: one attempt to end a shortage of memory (core/heap_growth.hpp).
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

struct growth_result {
  u32 refused_pages = 0;   // the heap could not grow for a run this long; 0 if nothing was refused
  bool reclaimed = false;  // idle reclaim returned blocks to slabs, or did not finish
  u32 own_run = 0;         // what the pass was for, if the caller's own wave made it

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool refuses(u32 pages) const {
    return refused_pages != 0 && pages >= refused_pages;
  }
};

// One word: the growth lock, the count of finished growth passes, and the last one's result.
class growth_state {
 public:
  static constexpr u64 locked = 1;

  LANEMALLOC_INLINE constexpr explicit growth_state(u64 word) : word_(word) {}
  LANEMALLOC_INLINE constexpr growth_state(u32 passes, growth_result last)
      : word_((u64{passes} << 32) | (last.refused_pages << 2) | (last.reclaimed ? 2U : 0U)) {}

  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_locked() const { return (word_ & locked) != 0; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 passes() const {
    return static_cast<u32>(word_ >> 32);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr growth_result last() const {
    return {static_cast<u32>(word_) >> 2, (word_ & 2) != 0};
  }

  // The state to store at the end of a growth pass: unlocked, with the count advanced.
  [[nodiscard]] LANEMALLOC_INLINE constexpr growth_state after(growth_result outcome) const {
    return {passes() + 1, outcome};
  }

 private:
  u64 word_;
};

}  // namespace lanemalloc::detail
