// The lanes that are making one call together, and the collectives through which they cooperate.
//
// A mask is a snapshot of the lanes that happened to enter together. The hardware may split them at
// any instruction, and may merge them with lanes that entered the same code under another mask. The
// rest of the wave may be anywhere, even in a shuffle or barrier that waits for these lanes. So:
//
// 1. A mask comes from one `active_lanes()` inside the call, or is a part of such a mask. It never
//    names a lane that is outside the call, which might never come.
// 2. Every lane of a mask makes the same collectives under it, from the same lines and in the same
//    order, before it leaves the call. A branch around a collective has a condition that is equal
//    in all its lanes, and a lane with nothing to do passes `false`. The simulator checks this.
// 3. A mask, and whatever a collective returns, is a value of each lane's own. Lanes that run one
//    instruction together need not agree on it, and no compiler may be led to assume that they do.
// 4. Lanes of a wave meet only in collectives, and none spins on another of its mask. On hardware
//    that runs a wave in lockstep, that lane would never run.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/solo.hpp>

namespace lanemalloc::detail {

// The platform, for a wave in which every lane takes part. Its mask is then a constant.
template <class Platform>
struct full : Platform {};

template <class Platform>
inline constexpr bool is_full_platform = false;
template <class Platform>
inline constexpr bool is_full_platform<full<Platform>> = true;

template <class Platform>
class wave {
 public:
  using mask = typename Platform::mask;
  static constexpr bool is_solo = is_solo_platform<Platform>;
  using site = typename Platform::call_site;

  // The active lanes with the same key. Always inlined, since a call could change which are active.
  LANEMALLOC_ALWAYS_INLINE static wave active(u32 key = 0) { return all_active().with_key(key); }
  LANEMALLOC_ALWAYS_INLINE static wave all_active() { return wave(Platform::active_lanes()); }
  // From the lanes() of a wave of this same call.
  LANEMALLOC_INLINE static wave again(mask lanes) { return wave(lanes); }
  [[nodiscard]] LANEMALLOC_INLINE wave with_key(u32 key, site /*at*/ = {}) const {
    return wave(Platform::match(lanes(), key) & lanes());
  }

  LANEMALLOC_INLINE static mask own_bit() { return mask{1} << Platform::lane(); }
  LANEMALLOC_INLINE static mask up_to_own_bit() { return (own_bit() << 1) - 1; }
  // How many lanes of `group` come before the caller.
  LANEMALLOC_INLINE static u32 rank_in(mask group) { return count_bits(group & (own_bit() - 1)); }
  LANEMALLOC_INLINE static u32 last_in(mask group) { return is_solo ? 0 : highest_bit(group); }
  LANEMALLOC_INLINE static bool is_first_in(mask group) { return (group & (own_bit() - 1)) == 0; }

  // Whether every lane is here. Collectives are then faster under of_all(), whose mask is a
  // constant.
  [[nodiscard]] LANEMALLOC_INLINE bool is_full() const { return lanes() == Platform::every_lane(); }
  LANEMALLOC_INLINE static wave<full<Platform>> of_all() {
    return wave<full<Platform>>(Platform::every_lane());
  }

  // The lanes for which `vote` holds, as a wave of their own.
  [[nodiscard]] LANEMALLOC_INLINE wave where(bool vote, site /*at*/ = {}) const {
    static_assert(!is_full_platform<Platform>);
    return wave(ballot(vote));
  }

  [[nodiscard]] LANEMALLOC_INLINE mask lanes() const {
    return is_full_platform<Platform> ? Platform::every_lane() : lanes_;
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 size() const { return count_bits(lanes()); }
  [[nodiscard]] LANEMALLOC_INLINE u32 rank() const { return rank_in(lanes()); }

  [[nodiscard]] LANEMALLOC_INLINE bool leads() const { return rank() == 0; }

  [[nodiscard]] LANEMALLOC_INLINE mask ballot(bool vote, site /*at*/ = {}) const {
    return Platform::ballot(lanes(), vote) & lanes();
  }
  [[nodiscard]] LANEMALLOC_INLINE bool any(bool vote, site /*at*/ = {}) const {
    return ballot(vote) != 0;
  }
  // any(), for a fast path. A lane that is alone waits for each instruction, and so skips the vote.
  [[nodiscard]] LANEMALLOC_INLINE bool quick_any(bool vote) const {
    if (!is_full_platform<Platform> && (lanes() & (lanes() - 1)) == 0) return vote;
    return any(vote);
  }
  [[nodiscard]] LANEMALLOC_INLINE mask match(u32 key, site /*at*/ = {}) const {
    return Platform::match(lanes(), key) & lanes();
  }
  // Cuts the caller's `group` before each lane that `starts`, and returns the caller's part.
  [[nodiscard]] LANEMALLOC_INLINE mask run_within(mask group, bool starts, site /*at*/ = {}) const {
    if (is_solo) return group;
    const mask cuts = ballot(starts) & group;
    const mask later = cuts & ~up_to_own_bit();
    return group & (later - 1) & ~later & (~mask{0} << highest_bit((cuts ^ later) | 1));
  }
  LANEMALLOC_INLINE void sync(site /*at*/ = {}) const { Platform::sync(lanes()); }

  [[nodiscard]] LANEMALLOC_INLINE u32 shuffle(u32 value, u32 from, site /*at*/ = {}) const {
    return Platform::shuffle(lanes(), value, from);
  }
  [[nodiscard]] LANEMALLOC_INLINE u64 shuffle(u64 value, u32 from, site /*at*/ = {}) const {
    const u64 low = shuffle(static_cast<u32>(value), from);
    return low | (u64{shuffle(static_cast<u32>(value >> 32), from)} << 32);
  }
  template <class T>
  [[nodiscard]] LANEMALLOC_INLINE T from_leader(T value, site /*at*/ = {}) const {
    return shuffle(value, lowest_bit(lanes()));
  }

  // Takes a step for each lane, so it is for slow paths.
  template <class T, class Combine>
  [[nodiscard]] LANEMALLOC_INLINE T fold(T value, Combine combine, site /*at*/ = {}) const {
    T all = from_leader(value);
    for (mask rest = lanes() & (lanes() - 1); rest != 0; rest &= rest - 1) {
      all = combine(all, shuffle(value, lowest_bit(rest)));
    }
    return all;
  }

 private:
  template <class>
  friend class wave;
  LANEMALLOC_INLINE explicit wave(mask lanes) : lanes_(lanes) {}

  mask lanes_;
};

}  // namespace lanemalloc::detail
