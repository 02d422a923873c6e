// Deals credits to lanes, however many ask at once.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/offer.hpp>
#include <lanemalloc/core/slab_pool.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// One credit, with a guess at which block is free for it.
struct reservation {
  u32 slab = no_page;
  u32 hint = 0;
};

// Lanes draw tickets from a cursor, and each slab's worth of tickets is a round. The lane with a
// round's first ticket opens it: it gets a slab and posts its credits as an offer, in the round's
// place in a ring. The others take their credits from there. All the rounds that demand calls for
// are opened side by side, and when demand stops only the last round of a cursor is left with
// credits. So a few cursors serve a full grid, and idle memory is one slab for each.
//
// Tickets own nothing: they only say where to look. A credit belongs to whoever adds to, or
// replaces, the offer that holds it. So a lane may give up, be late, or be lapped, and lose
// nothing.
//
// A ticket is 2^32 / capacity long, which makes the top half of the counter the round.
template <class Platform, class Source, u32 OffersInUse = offers_per_class>
class dealer {
 public:
  LANEMALLOC_INLINE explicit dealer(heap_map map) : map_(map) {}

  // A credit for each lane that `wants` one, unless no slab could be had for its round.
  [[nodiscard]] LANEMALLOC_INLINE reservation reserve(wave<Platform> lanes, bool wants,
                                                      size_class of, u32 locality) const {
    reservation got;
    const ring own(map_, of, locality);
    do {
      const ticket drawn = draw(lanes, wants, of, own);
      offer found;
      // Every opener of the wave posts before any lane of it waits, so waits cannot form a cycle.
      if (wants && drawn.opens) found = open(own, drawn.round, of, drawn.party_size);
      lanes.sync();
      if (wants && !drawn.opens && drawn.party_rank == 0) {
        found = join(own, drawn.round, drawn.party_size);
      }
      found = offer(lanes.shuffle(found.word(), drawn.party_leader));

      if (const u32 rank = found.asked() + drawn.party_rank; wants && rank < found.credits()) {
        // In a fresh slab the hint is exact. In any other it spreads the lanes evenly.
        const u32 capacity = of.capacity();
        got = {found.slab(),
               found.credits() == capacity ? rank : rank * capacity / found.credits()};
        wants = false;
      } else if (wants && found.credits() == 0 && !found.is_before(own.lap(drawn.round))) {
        wants = false;
      } else if (wants && drawn.party_rank + 1 == drawn.party_size) {
        close(own, drawn.round);
      }
    } while (lanes.any(wants));
    return got;
  }

  // Returns the credits of all offers to their slabs, and says whether there were any, or may be.
  // One wave at a time.
  [[nodiscard]] LANEMALLOC_INLINE bool reclaim(wave<Platform> lanes) const {
    bool found = false;
    for (u32 next = lanes.rank(); next < size_class::count * cursors_per_class;
         next += lanes.size()) {
      const size_class of(next % size_class::count);
      const u32 index = next / size_class::count;
      if (index < ring::count_for(of) && reclaim(ring(map_, of, index))) found = true;
    }
    lanes.sync();
    return lanes.any(found);
  }

 private:
  // An opener never waits, so this runs out only if it has been descheduled.
  static constexpr u32 opener_patience_ns = 20'000'000;

  // A cursor and its offers.
  class ring {
   public:
    // Several cursors keep a full grid from queueing on one word. Large blocks come too few for it.
    LANEMALLOC_INLINE static u32 count_for(size_class of) {
      return of.is_small() ? cursors_per_class : 1;
    }

    LANEMALLOC_INLINE ring(heap_map map, size_class of, u32 locality)
        : header_(map.header()), of_(of), index_(locality & (count_for(of) - 1)) {}

    [[nodiscard]] LANEMALLOC_INLINE cursor& head() const {
      return header_->cursors[of_.index()][index_];
    }
    [[nodiscard]] LANEMALLOC_INLINE u32 size() const {
      return of_.is_small() ? OffersInUse / cursors_per_class : OffersInUse;
    }
    // The odd stride puts rounds that are open together in different cache lines.
    [[nodiscard]] LANEMALLOC_INLINE u64* place(u32 round) const {
      return &header_->offers[of_.index()][(index_ * size()) + ((round * 17) & (size() - 1))];
    }
    // From one, so that a zeroed place is before its first round.
    [[nodiscard]] LANEMALLOC_INLINE u32 lap(u32 round) const {
      return 1 + (of_.is_small() ? round / (OffersInUse / cursors_per_class) : round / OffersInUse);
    }

   private:
    control* header_;
    size_class of_;
    u32 index_;
  };

  // A party is the lanes of one wave that are in the same round. Its first lane acts for it.
  struct ticket {
    u32 round;
    bool opens;
    u32 party_leader;
    u32 party_rank;
    u32 party_size;
  };

  [[nodiscard]] LANEMALLOC_INLINE slab_pool<Platform, Source> slabs() const {
    return slab_pool<Platform, Source>(map_);
  }

  // The lanes of a wave that want one class pass the same locality, and so share a ring.
  LANEMALLOC_INLINE static ticket draw(wave<Platform> lanes, bool wants, size_class of, ring own) {
    using lanes_type = wave<Platform>;
    const auto same_class = lanes.match(wants ? of.index() : size_class::count);
    const u32 rank = lanes_type::rank_in(same_class);
    const u32 length = ((0U - of.capacity()) / of.capacity()) + 1;
    u64 start = 0;
    if (wants && rank == 0) {
      start = Platform::fetch_add(&own.head().tickets, u64{length} * count_bits(same_class),
                                  order::relaxed);
    }
    const u64 last = lanes.shuffle(start, lowest_bit(same_class)) + (u64{length} * (rank + 1)) - 1;
    const bool opens = static_cast<u32>(last) < length;

    const auto leaders = lanes.ballot(opens || rank == 0) & same_class;
    const auto up_to_here = (lanes_type::own_bit() << 1) - 1;
    const u32 leader = highest_bit(leaders & up_to_here);
    const auto later_leaders = leaders & ~up_to_here;
    const auto party = (same_class & ~later_leaders & (later_leaders - 1)) | (leaders & up_to_here);
    return {static_cast<u32>(last >> 32), opens, leader,
            count_bits((same_class & up_to_here) >> leader) - 1, count_bits(party >> leader)};
  }

  // Returns the offer as it was before the opener's own party asked.
  [[nodiscard]] LANEMALLOC_INLINE offer open(ring own, u32 round, size_class of,
                                             u32 party_size) const {
    const offer fresh(slabs().take(of), own.lap(round));
    // Lanes that come later must try for themselves, and not be handed this failure.
    if (fresh.credits() == 0) close(own, round);

    // Openers may finish out of order, and the newest offer has to stay: lanes are waiting for it.
    offer held(fresh.word() + offer::asking(party_size));
    for (bool displaced_newer = true; displaced_newer;) {
      const u32 lap = held.lap();
      // The release pairs with the acquire in ask(), and publishes a new slab's state.
      held = offer(Platform::exchange(own.place(round), held.word(), order::acq_rel));
      displaced_newer = held.lap() != lap && !held.is_before(lap);
    }
    if (held.unclaimed().count != 0) give_back(held.unclaimed());
    return fresh;
  }

  LANEMALLOC_INLINE static offer ask(u64* place, u32 count) {
    return offer(Platform::fetch_add(place, offer::asking(count), order::acquire));
  }

  LANEMALLOC_INLINE static bool await(const u64* place, u32 lap) {
    backoff<Platform> wait(opener_patience_ns, 4000);
    while (offer(Platform::load(place, order::relaxed)).is_before(lap)) {
      if (!wait.pause()) return false;
    }
    return true;
  }

  LANEMALLOC_INLINE static offer join(ring own, u32 round, u32 party_size) {
    u64* const place = own.place(round);
    const offer found = ask(place, party_size);
    if (found.unclaimed().count != 0 || !found.is_before(own.lap(round))) return found;
    return await(place, own.lap(round)) ? ask(place, party_size) : found;
  }

  // Skips the rest of a round that has no credits left. Each retry means that a ticket was drawn.
  LANEMALLOC_INLINE static void close(ring own, u32 round) {
    u64 seen = Platform::load(&own.head().tickets, order::relaxed);
    while (seen >> 32 == round) {
      const u64 found = Platform::compare_exchange(&own.head().tickets, seen, u64{round + 1} << 32,
                                                   order::relaxed);
      if (found == seen) return;
      seen = found;
    }
  }

  LANEMALLOC_INLINE void give_back(slab_credits unused) const {
    Platform::release_fence();
    slabs().give_back(unused);
  }

  [[nodiscard]] LANEMALLOC_INLINE bool reclaim(ring swept) const {
    const u64 tickets = Platform::load(&swept.head().tickets, order::relaxed);
    const auto rounds = static_cast<u32>((tickets + 0xffffffff) >> 32);
    bool found = false;
    for (u32 left = lesser(rounds - swept.head().swept_rounds, swept.size()); left != 0; --left) {
      u64* const place = swept.place(rounds - left);
      if (!await(place, swept.lap(rounds - left))) return true;
      if (offer(Platform::load(place, order::relaxed)).unclaimed().count == 0) continue;
      if (const slab_credits idle = ask(place, max_blocks_per_slab).unclaimed(); idle.count != 0) {
        give_back(idle);
        found = true;
      }
    }
    swept.head().swept_rounds = rounds;
    return found;
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
