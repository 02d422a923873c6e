// The front end for small blocks: reserves a block of a slab for each lane, however many ask.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/page_pool.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <lanemalloc/core/slabs/active_slab_ring.hpp>
#include <lanemalloc/core/slabs/reservation.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// A lane draws a ticket from its class's cursor, an atomic counter. Each slab's worth of tickets is
// a round. The lane with a round's first ticket is its opener: it gets a slab, reserves the free
// blocks, and posts it in a ring as the round's active slab, unless a cached slab is there already
// (core/slabs/empty_slab_cache.hpp). The round's other lanes take their blocks from that. Many
// rounds can be opened at once, and when demand stops only the last has blocks left. So a few
// cursors serve a full grid, and each leaves one slab idle.
//
// A ticket only says which slot to use. A reserved block belongs to the lane whose atomic took it
// from the slot, so a lane that gives up, is late or is lapped loses no memory.
template <class Platform, class Source, u32 RingSlots>
class slab_dispenser {
 public:
  // Lanes with the same `locality` share cursors. The wave must call await_slabs() next, unless
  // every lane got a block of a new slab.
  template <class Lanes>
  [[nodiscard]] LANEMALLOC_INLINE static reservation<Lanes> reserve(heap_map map, wave<Lanes> lanes,
                                                                    size_class of, u32 locality,
                                                                    bool was_refused) {
    const u32 id = ring::id_for(of, locality);
    const auto sharers = lanes.match(id);
    const ticket drawn = draw(lanes, ring(map, id), sharers, of.capacity());
    const auto lane_group = lanes.run_within(sharers, drawn.opens);
    reservation<Lanes> held{map, lanes, lane_group, id, drawn.round, of.capacity(), active_slab()};

    if (held.leads()) held.found = ring_of(held).ask(held.round, held.group_size());
    if (drawn.opens && held.found.is_before(ring_of(held).lap(held.round))) {
      if constexpr (wave<Lanes>::is_solo) {
        active_slab fresh;
        spill_around(held, [&] { fresh = open_apart(held); });
        held.found = fresh;
      } else {
        open(held, was_refused);
      }
    }
    share(held);
    return held;
  }

  // Waits for active slabs that were not posted yet, and closes rounds that have run out. This
  // wave's own openers have posted by now, so waits cannot form a cycle.
  template <class Lanes>
  LANEMALLOC_INLINE static void await_slabs(reservation<Lanes>& held) {
    const ring own = ring_of(held);
    const u32 lap = own.lap(held.round);
    const bool was_early =
        held.leads() && held.found.is_before(lap) && held.found.unclaimed().count == 0;
    bool waits = was_early;
    // The wave waits as one: a lane that slept alone would split it for the rest of the call.
    for (auto wait = ring::patience(); held.lanes.any(waits) && wait.pause();) {
      if (waits) waits = own.look(held.round).is_before(lap);
    }
    if (was_early && !waits) held.found = own.ask(held.round, held.group_size());
    share(held);

    // A partly used or reclaimed slab has fewer blocks than its round has tickets: skip the rest.
    const u32 reserved = held.found.reserved();
    const u32 end = held.found.asked() + held.group_size();
    if (held.leads() && !held.found.is_before(lap) && end >= reserved &&
        (end != reserved || end != held.capacity)) {
      own.close(held.round);
    }
  }

  // Whether the opener found no slab. A lane that is not starved and has no block should retry.
  template <class Lanes>
  LANEMALLOC_INLINE static bool is_starved(const reservation<Lanes>& held) {
    return held.found.reserved() == 0 && held.found.is_of(ring_of(held).lap(held.round));
  }

  // Whether a lane that has met a shortage might get a block of this class with no new pages.
  [[nodiscard]] LANEMALLOC_INLINE static bool may_have_free_block(heap_map map, size_class of) {
    const ring shared(map, ring::id_for(of, 0));
    return slabs(map).may_have_free_block(of) ||
           shared.look(shared.opened_rounds() - 1).unclaimed().count != 0;
  }

 private:
  using ring = active_slab_ring<Platform, RingSlots>;
  using slabs = slab_pool<Platform, Source>;

  struct ticket {
    u32 round;
    bool opens;
  };

  // One addition draws for all the lanes that share a cursor.
  template <class Lanes>
  LANEMALLOC_INLINE static ticket draw(wave<Lanes> lanes, ring own, typename Lanes::mask sharers,
                                       u32 capacity) {
    const u32 units = share_of_2_to_32(capacity);
    const u32 leader = wave<Lanes>::last_in(sharers);
    u64 start = 0;
    if (leader == Lanes::lane()) start = own.draw(u64{units} * count_bits(sharers));
    const u64 last =
        lanes.shuffle(start, leader) + (u64{units} * wave<Lanes>::rank_in(sharers)) + (units - 1);
    return {static_cast<u32>(last >> 32), static_cast<u32>(last) < units};
  }

  template <class Lanes>
  LANEMALLOC_INLINE static ring ring_of(const reservation<Lanes>& held) {
    return {held.map, held.ring_id};
  }

  // Gets a slab for the round and posts it. `held.found` becomes that slab, with nothing asked yet.
  template <class Lanes>
  LANEMALLOC_INLINE static void open(reservation<Lanes>& held, bool was_refused) {
    if (held.found.unclaimed().count != 0) {
      // The opener's ask took blocks from an older round's slab in this slot. Return them.
      const reserved_blocks old{held.found.slab(),
                                min_of(held.found.unclaimed().count, held.group_size())};
      spill_around(held, [&] { slabs(held.map).give_back_unused(old); });
    }
    held.found = active_slab();
    const page_guess guess = slabs(held.map).try_new(held.block_class());
    // Recomputed, so that it takes no register across try_new().
    held.ring_id = opaque(held.ring_id);
    held.capacity = held.block_class().capacity();
    reserved_blocks reserved{guess.first, held.capacity};
    if (guess.is_taken()) {
      slabs(held.map).format(guess.first, held.block_class());
    } else {
      spill_around(
          held, [&] { reserved = slabs::take(held.map, held.block_class(), guess, was_refused); });
      // Close the round, so that later lanes try for themselves and do not inherit this failure.
      if (reserved.count == 0) ring_of(held).close(held.round);
    }
    held.found = active_slab(reserved, ring_of(held).lap(held.round));
    const active_slab posted(held.found.word() + active_slab::asking(held.group_size()));
    const reserved_blocks idle = ring_of(held).post(held.round, posted).unclaimed();
    const u32 to_review = guess.is_taken() ? guess.to_review : no_page;
    if (idle.count != 0 || to_review != no_page) {
      spill_around(held, [&] { finish_opening(held.map, held.block_class(), to_review, idle); });
    }
  }

  // open() out of line, for the lone lane's inlined fast path. That is always a first attempt.
  template <class Lanes>
  LANEMALLOC_OUTLINE static active_slab open_apart(reservation<Lanes> held) {
    open(held, false);
    return held.found;
  }

  // The rare end of open(): updates the free set's marks, and returns an evicted slab's blocks.
  LANEMALLOC_OUTLINE static void finish_opening(heap_map map, size_class of, u32 to_review,
                                                reserved_blocks idle) {
    force_to_stack(map, idle);
    page_pool<Platform, Source>(map).review(to_review, of.slab_pages());
    if (idle.count != 0) slabs(map).give_back_unused(idle);
  }

  // Broadcasts the leader's `found`. The sync extends the leader's acquire to the other lanes.
  template <class Lanes>
  LANEMALLOC_INLINE static void share(reservation<Lanes>& held) {
    held.lanes.sync();
    held.found = active_slab(held.lanes.shuffle(held.found.word(), lowest_bit(held.lane_group)));
  }
};

}  // namespace lanemalloc::detail
