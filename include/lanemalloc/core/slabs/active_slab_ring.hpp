// A cursor of the dealer, and the ring in which its rounds post their offers
// (core/slabs/slab_dispenser.hpp).
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// The cursor counts in units of which a round has 2^32, so its top half is the round. A class's
// offers, `RingSlots` of them, are shared out among its cursors.
template <class Platform, u32 RingSlots>
class active_slab_ring {
 public:
  static constexpr u32 id_count = size_class::count * cursors_per_class;

  // Several cursors keep a full grid from queueing on one word. Large blocks come too few for that.
  LANEMALLOC_INLINE static u32 id_for(size_class of, u32 locality) {
    return (of.index() * cursors_per_class) + (of.is_small() ? locality % cursors_per_class : 0);
  }

  // For a post. An opener never waits, so this runs out only if it has been descheduled, or is
  // clearing the stale marks of a large heap's list.
  LANEMALLOC_INLINE static backoff<Platform> patience() { return {20'000'000, 4000}; }

  LANEMALLOC_INLINE active_slab_ring(heap_map map, u32 id) : map_(map), id_(id) {}

  [[nodiscard]] LANEMALLOC_INLINE size_class block_class() const {
    return size_class(id_ / cursors_per_class);
  }
  [[nodiscard]] LANEMALLOC_INLINE cursor& head() const {
    return map_.header()->cursors[cursor_place(id_)];
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 size() const { return 1U << size_bits(); }

  // From one, so that a zeroed place is before its first round.
  [[nodiscard]] LANEMALLOC_INLINE u32 lap(u32 round) const { return 1 + (round >> size_bits()); }

  // Tickets order nothing. Returns where they start.
  [[nodiscard]] LANEMALLOC_INLINE u64 draw(u64 units) const {
    return Platform::fetch_add(&head().tickets, units, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 opened_rounds() const {
    return rounds_in(Platform::load(&head().tickets, order::relaxed));
  }

  // Skips what is left of a round's tickets, up to its last unit, which is true of the round before
  // the cursor wraps too. Done late across that wrap, it only has a few rounds passed over.
  LANEMALLOC_INLINE void close(u32 round) const {
    Platform::fetch_max(&head().tickets, (u64{round} << 32) | 0xffffffff, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE active_slab look(u32 round) const {
    return active_slab(Platform::load(place(round), order::relaxed));
  }

  // Returns the offer as it was. Pairs with post() and stock(), and so sees the slab's state.
  [[nodiscard]] LANEMALLOC_INLINE active_slab ask(u32 round, u32 count) const {
    return active_slab(
        Platform::fetch_add(place(round), active_slab::asking(count), order::acquire));
  }

  // Returns the offer that leaves the ring, whose unclaimed credits are now the caller's. Rounds
  // may be opened out of order, and the newest offer has to stay, because lanes are waiting for it.
  [[nodiscard]] LANEMALLOC_INLINE active_slab post(u32 round, active_slab held) const {
    LANEMALLOC_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      const u32 posted_lap = held.lap();
      held = active_slab(Platform::exchange(place(round), held.word(), order::acq_rel));
      if (held.is_before(posted_lap) && is_first) return held;
      if (held.is_before(posted_lap) || held.is_of(posted_lap)) break;
    }
    // A sweep may have met another offer than the one that stays. Pairs with first_unreclaimed().
    Platform::store(&head().has_reposted, 1U, order::release);
    return held;
  }

  // Posts for a round that has not been opened, or not at all. An opener asks before it opens, so
  // one that comes meanwhile finds this offer, or shows in the old one. Only where that one's
  // credits just suffice for all who ask do both post, which post() notes for the sweep.
  [[nodiscard]] LANEMALLOC_INLINE bool post_ahead(reserved_blocks reserved) const {
    u32 round = claim_round();
    const u32 opened = opened_rounds();
    // Pairs with ask(). The two above are in flight meanwhile.
    Platform::release_fence();
    if (static_cast<i32>(round - opened) < 0) {
      Platform::fetch_max(&head().claimed_rounds, opened, order::relaxed);
      round = claim_round();
    }
    if (round - opened >= size()) {
      // Or else bookings could stay out of the ring's reach, moving on as fast as the cursor.
      Platform::compare_exchange(&head().claimed_rounds, round + 1, round, order::relaxed);
      return false;
    }
    const active_slab cached(opaque(active_slab(reserved, lap(round)).word()));
    const active_slab spent = look(round);
    return all_of(spent.is_before(cached.lap()), spent.asked() == spent.reserved()) &&
           Platform::compare_exchange(place(round), spent.word(), cached.word(), order::fenced) ==
               spent.word();
  }

  // How many rounds from `opened` on may have stock.
  [[nodiscard]] LANEMALLOC_INLINE u32 cached_rounds(u32 opened) const {
    const u32 ahead = Platform::load(&head().claimed_rounds, order::relaxed) - opened;
    return static_cast<i32>(ahead) < 0 ? 0 : min_of(ahead, size());
  }

  // The first round before `opened` whose offer may hold a credit. For one sweep at a time.
  [[nodiscard]] LANEMALLOC_INLINE u32 first_unreclaimed(u32 opened) const {
    if (Platform::load(&head().has_reposted, order::relaxed) != 0) {
      Platform::exchange(&head().has_reposted, 0U, order::acquire);
      head().reclaimed_rounds = opened - size();
    }
    return opened - min_of(opened - head().reclaimed_rounds, size());
  }

 private:
  static constexpr u32 ring_slots_per_cursor = ring_slots_per_class / cursors_per_class;

  // A round that no other caller holds. It orders nothing.
  [[nodiscard]] LANEMALLOC_INLINE u32 claim_round() const {
    return Platform::fetch_add(&head().claimed_rounds, 1U, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 size_bits() const {
    constexpr u32 shared = log2_of(RingSlots / cursors_per_class);
    constexpr u32 sole = log2_of(RingSlots);
    return block_class().is_small() ? shared : sole;
  }

  // The odd stride puts rounds that are open together in different cache lines.
  [[nodiscard]] LANEMALLOC_INLINE u64* place(u32 round) const {
    return &map_.header()
                ->active_slabs[(id_ * ring_slots_per_cursor) + ((round * 17) & (size() - 1))];
  }

  heap_map map_;
  u32 id_;
};

}  // namespace lanemalloc::detail
