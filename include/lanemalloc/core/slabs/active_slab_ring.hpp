// One cursor of the slab dispenser, and its ring of active slabs (core/slabs/slab_dispenser.hpp).
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A round is 2^32 units of the cursor, so the cursor's top half is the round, and the round picks a
// slot of the ring. Tests make the rings small with `RingSlots`, so that they wrap.
template <class Platform, u32 RingSlots>
class active_slab_ring {
 public:
  // How long to wait for a round's active slab. Its opener never waits, so this runs out only if
  // the opener is descheduled, or is clearing the stale marks of a large heap's slab list.
  LANEMALLOC_INLINE static backoff<Platform> patience() { return {20'000'000, 4000}; }

  LANEMALLOC_INLINE active_slab_ring(heap_map map, cursor_id id) : map_(map), id_(id) {}

  [[nodiscard]] LANEMALLOC_INLINE size_class block_class() const { return id_.block_class(); }
  [[nodiscard]] LANEMALLOC_INLINE u32 number() const { return id_.number(); }
  [[nodiscard]] LANEMALLOC_INLINE cursor& head() const { return *map_.cursor_at(id_.place()); }
  [[nodiscard]] LANEMALLOC_INLINE u32 size() const { return 1U << size_bits(); }

  // Counts from one, so that a zeroed slot reads as older than its first round.
  [[nodiscard]] LANEMALLOC_INLINE u32 lap(u32 round) const { return 1 + (round >> size_bits()); }

  // Advances the cursor and returns its old value. Tickets order nothing.
  [[nodiscard]] LANEMALLOC_INLINE u64 draw(u64 units) const {
    return Platform::fetch_add(&head().tickets, units, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 tickets() const {
    return Platform::load(&head().tickets, order::relaxed);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 opened_rounds() const { return rounds_in(tickets()); }

  // Skips the rest of a round's tickets. It stops at the round's last unit, which cannot overflow.
  // A late call after the cursor has wrapped only skips a few more rounds.
  LANEMALLOC_INLINE void close(u32 round) const {
    Platform::fetch_max(&head().tickets, (u64{round} << 32) | 0xffffffff, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE active_slab look(u32 round) const {
    return active_slab(Platform::load(place(round), order::relaxed));
  }

  // Asks for `count` blocks and returns the slot's old value. Pairs with post() and post_ahead(),
  // so the caller sees the slab's state.
  [[nodiscard]] LANEMALLOC_INLINE active_slab ask(u32 round, u32 count) const {
    return active_slab(
        Platform::fetch_add(place(round), active_slab::asking(count), order::acquire));
  }

  // Returns the active slab that this evicts, whose unclaimed blocks are now the caller's. Rounds
  // may be opened out of order, and the newest must keep the slot, because lanes wait for it.
  [[nodiscard]] LANEMALLOC_INLINE active_slab post(u32 round, active_slab held) const {
    LANEMALLOC_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      const u32 posted_lap = held.lap();
      held = active_slab(Platform::exchange(place(round), held.word(), order::acq_rel));
      if (held.is_before(posted_lap) && is_first) return held;
      if (held.is_before(posted_lap) || held.is_of(posted_lap)) break;
    }
    // Idle reclaim may have seen the slab that was evicted. Pairs with first_unreclaimed().
    Platform::store(&head().has_reposted, 1U, order::release);
    return held;
  }

  // Posts a slab for a future round, or returns false. An opener asks before it opens, so
  // one that races with this either finds the cached slab, or changes the slot and fails the
  // exchange. Both post only if the asks exactly use up the old slab, and post() records that.
  [[nodiscard]] LANEMALLOC_INLINE bool post_ahead(reserved_blocks reserved, bool leads_on) const {
    u32 round = claim_round();
    const u32 opened = opened_rounds();
    // Pairs with ask(). The two above are in flight meanwhile.
    Platform::release_fence();
    if (static_cast<i32>(round - opened) < 0) {
      Platform::fetch_max(&head().claimed_rounds, opened, order::relaxed);
      round = claim_round();
    }
    if (round - opened >= size()) {
      // Undo the claim, or claims could stay a ring ahead of the cursor and never succeed again.
      Platform::compare_exchange(&head().claimed_rounds, round + 1, round, order::relaxed);
      return false;
    }
    const active_slab cached(opaque(active_slab(reserved, lap(round), leads_on).word()));
    const active_slab spent = look(round);
    return all_of(spent.is_before(cached.lap()), spent.asked() == spent.reserved()) &&
           Platform::compare_exchange(place(round), spent.word(), cached.word(), order::fenced) ==
               spent.word();
  }

  // How many rounds from `opened` on may have a cached slab.
  [[nodiscard]] LANEMALLOC_INLINE u32 cached_rounds(u32 opened) const {
    const u32 ahead = Platform::load(&head().claimed_rounds, order::relaxed) - opened;
    return static_cast<i32>(ahead) < 0 ? 0 : min_of(ahead, size());
  }

  // The first round before `opened` that may still have reserved blocks. Needs the growth lock.
  [[nodiscard]] LANEMALLOC_INLINE u32 first_unreclaimed(u32 opened) const {
    if (Platform::load(&head().has_reposted, order::relaxed) != 0) {
      Platform::exchange(&head().has_reposted, 0U, order::acquire);
      head().reclaimed_rounds = opened - size();
    }
    return opened - min_of(opened - head().reclaimed_rounds, size());
  }

 private:
  // Picks a round for a cached slab, different for each caller. It orders nothing.
  [[nodiscard]] LANEMALLOC_INLINE u32 claim_round() const {
    return Platform::fetch_add(&head().claimed_rounds, 1U, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 size_bits() const {
    static_assert(RingSlots == ring_slots_per_class || RingSlots <= 64,
                  "local rings have 16 slots");
    if (RingSlots == ring_slots_per_class) return id_.ring_bits();
    constexpr u32 sole = log2_of(RingSlots);
    return block_class().is_small() ? sole - 2 : sole;
  }

  // The odd stride puts rounds that are open together in different cache lines.
  [[nodiscard]] LANEMALLOC_INLINE u64* place(u32 round) const {
    return map_.ring_slot(id_.first_slot() + ((round * 17) & (size() - 1)));
  }

  heap_map map_;
  cursor_id id_;
};

}  // namespace lanemalloc::detail
