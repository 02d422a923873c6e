// An active slab: the slab that one round allocates from (core/slabs/slab_dispenser.hpp).
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>

namespace lanemalloc::detail {

// One word, so that a single addition both takes reserved blocks and says which slab they are in:
//
//     | asked: 20 | leads on: 1 | lap: 7 | slab: 23 | reserved: 13 |
//
// `lap` counts trips round the ring. `asked` may exceed `reserved` but cannot wrap: a ticket adds
// at most twice, a round has at most 4,097 tickets, and the slot's next round replaces the word.
class active_slab {
 public:
  LANEMALLOC_INLINE constexpr explicit active_slab(u64 word = 0) : word_(word) {}
  LANEMALLOC_INLINE constexpr active_slab(reserved_blocks reserved, u32 lap, bool leads_on = false)
      : word_((leads_on ? bit_at(leads_on_shift) : 0) | (u64{lap % laps} << lap_shift) |
              (u64{reserved.slab} << slab_shift) | reserved.count) {}

  // What to add to the word to ask for `count` blocks.
  LANEMALLOC_INLINE static constexpr u64 asking(u32 count) { return u64{count} << asked_shift; }

  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 reserved() const {
    return static_cast<u32>(word_) % (1U << slab_shift);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 slab() const {
    return static_cast<u32>(word_ >> slab_shift) % max_pages;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 lap() const {
    return static_cast<u32>(word_ >> lap_shift) % laps;
  }
  // Whether this round's opener is to open another round ahead.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool leads_on() const {
    return has_bit(word_, leads_on_shift);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 asked() const {
    return static_cast<u32>(word_ >> asked_shift);
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr reserved_blocks unclaimed() const {
    return {slab(), asked() < reserved() ? reserved() - asked() : 0};
  }

  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_of(u32 other_lap) const {
    return lap() == other_lap % laps;
  }

  // Laps wrap, so this is exact only within 64 laps. A wrong answer costs time, but loses no block.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_before(u32 other_lap) const {
    return (lap() - other_lap) % laps >= laps / 2;
  }

 private:
  static constexpr u32 slab_shift = 13;
  static constexpr u32 lap_shift = 36;
  static constexpr u32 leads_on_shift = 43;
  static constexpr u32 asked_shift = 44;
  static constexpr u32 laps = 1U << (leads_on_shift - lap_shift);
  static_assert(max_blocks_per_slab < 1U << slab_shift);
  static_assert(max_pages == 1U << (lap_shift - slab_shift));

  u64 word_;
};

}  // namespace lanemalloc::detail
