// A cursor of the dealer, and the ring in which its rounds post their offers (core/dealer.hpp).
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/offer.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// The cursor counts in units of which a round has 2^32, so its top half is the round. A class's
// offers, `OffersInUse` of them, are shared out among its cursors.
template <class Platform, u32 OffersInUse>
class offer_ring {
 public:
  static constexpr u32 id_count = size_class::count * cursors_per_class;

  // Several cursors keep a full grid from queueing on one word. Large blocks come too few for that.
  LANEMALLOC_INLINE static u32 id_for(size_class of, u32 locality) {
    return (of.index() * cursors_per_class) + (of.is_small() ? locality % cursors_per_class : 0);
  }

  // For a post. An opener never waits, so this runs out only if it has been descheduled, or is
  // clearing the stale marks of a large heap's list.
  LANEMALLOC_INLINE static backoff<Platform> patience() { return {20'000'000, 4000}; }

  LANEMALLOC_INLINE offer_ring(heap_map map, u32 id) : map_(map), id_(id) {}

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

  [[nodiscard]] LANEMALLOC_INLINE offer look(u32 round) const {
    return offer(Platform::load(place(round), order::relaxed));
  }

  // Returns the offer as it was. Pairs with post() and stock(), and so sees the slab's state.
  [[nodiscard]] LANEMALLOC_INLINE offer ask(u32 round, u32 count) const {
    return offer(Platform::fetch_add(place(round), offer::asking(count), order::acquire));
  }

  // Returns the offer that leaves the ring, whose unclaimed credits are now the caller's. Rounds
  // may be opened out of order, and the newest offer has to stay, because lanes are waiting for it.
  [[nodiscard]] LANEMALLOC_INLINE offer post(u32 round, offer held) const {
    LANEMALLOC_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      const u32 posted_lap = held.lap();
      held = offer(Platform::exchange(place(round), held.word(), order::acq_rel));
      if (held.is_before(posted_lap) && is_first) return held;
      if (held.is_before(posted_lap) || held.is_of(posted_lap)) break;
    }
    // A sweep may have met another offer than the one that stays. Pairs with first_unswept().
    Platform::store(&head().has_reposted, 1U, order::release);
    return held;
  }

  // Posts for a round that has not been opened, or not at all. An opener asks before it opens, so
  // one that comes meanwhile finds this offer, or shows in the old one. Only where that one's
  // credits just suffice for all who ask do both post, which post() notes for the sweep.
  [[nodiscard]] LANEMALLOC_INLINE bool stock(slab_credits credits) const {
    u32 round = book();
    const u32 opened = opened_rounds();
    // Pairs with ask(). The two above are in flight meanwhile.
    Platform::release_fence();
    if (static_cast<i32>(round - opened) < 0) {
      Platform::fetch_max(&head().booked_rounds, opened, order::relaxed);
      round = book();
    }
    if (round - opened >= size()) {
      // Or else bookings could stay out of the ring's reach, moving on as fast as the cursor.
      Platform::compare_exchange(&head().booked_rounds, round + 1, round, order::relaxed);
      return false;
    }
    const offer stocked(afresh(offer(credits, lap(round)).word()));
    const offer spent = look(round);
    return all_of(spent.is_before(stocked.lap()), spent.asked() == spent.credits()) &&
           Platform::compare_exchange(place(round), spent.word(), stocked.word(), order::fenced) ==
               spent.word();
  }

  // How many rounds from `opened` on may have stock.
  [[nodiscard]] LANEMALLOC_INLINE u32 stocked_rounds(u32 opened) const {
    const u32 ahead = Platform::load(&head().booked_rounds, order::relaxed) - opened;
    return static_cast<i32>(ahead) < 0 ? 0 : lesser(ahead, size());
  }

  // The first round before `opened` whose offer may hold a credit. For one sweep at a time.
  [[nodiscard]] LANEMALLOC_INLINE u32 first_unswept(u32 opened) const {
    if (Platform::load(&head().has_reposted, order::relaxed) != 0) {
      Platform::exchange(&head().has_reposted, 0U, order::acquire);
      head().swept_rounds = opened - size();
    }
    return opened - lesser(opened - head().swept_rounds, size());
  }

 private:
  static constexpr u32 offers_per_cursor = offers_per_class / cursors_per_class;

  // A round that no other caller holds. It orders nothing.
  [[nodiscard]] LANEMALLOC_INLINE u32 book() const {
    return Platform::fetch_add(&head().booked_rounds, 1U, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 size_bits() const {
    constexpr u32 shared = log2_of(OffersInUse / cursors_per_class);
    constexpr u32 sole = log2_of(OffersInUse);
    return block_class().is_small() ? shared : sole;
  }

  // The odd stride puts rounds that are open together in different cache lines.
  [[nodiscard]] LANEMALLOC_INLINE u64* place(u32 round) const {
    return &map_.header()->offers[(id_ * offers_per_cursor) + ((round * 17) & (size() - 1))];
  }

  heap_map map_;
  u32 id_;
};

}  // namespace lanemalloc::detail
