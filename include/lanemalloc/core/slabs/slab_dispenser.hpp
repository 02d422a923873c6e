// The front end for small blocks: reserves a block of a slab for each lane, however many ask.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <lanemalloc/core/slabs/active_slab_ring.hpp>
#include <lanemalloc/core/slabs/attempt.hpp>
#include <lanemalloc/core/slabs/block_bitmap.hpp>
#include <lanemalloc/core/slabs/reservation.hpp>
#include <lanemalloc/core/slabs/round_opener.hpp>
#include <lanemalloc/core/slabs/slab_lists.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// A lane draws a ticket from its class's cursor, an atomic counter. Each slab's worth of tickets is
// a round. The lane with a round's first ticket is its opener: it gets a slab, reserves the free
// blocks, and posts it in a ring as the round's active slab, unless one was posted ahead
// (core/slabs/round_opener.hpp, core/slabs/empty_slab_cache.hpp). The round's other lanes take
// their blocks from that. Many rounds can be opened at once, and when demand stops only the last
// has blocks left. So a few cursors serve a full grid, and each leaves little idle.
//
// A ticket only says which slot to use. A reserved block belongs to the lane whose atomic took it
// from the slot, so a lane that gives up, is late or is lapped loses no memory.
template <class Platform, class Source, u32 RingSlots>
class slab_dispenser {
  using ring = active_slab_ring<Platform, RingSlots>;
  using opener = round_opener<Platform, Source, RingSlots>;

 public:
  // Draws a ticket for each lane, and asks its round's slot. The wave must call complete() next,
  // unless it calls claim() and then is_served() holds in every lane.
  template <class Lanes>
  [[nodiscard]] LANEMALLOC_INLINE static reservation<Lanes> reserve(heap_map map, wave<Lanes> lanes,
                                                                    cursor_id id) {
    const auto sharers = lanes.match(id.word());
    const ticket drawn = draw(lanes, ring(map, id), sharers, id.block_class().capacity());
    const auto lane_group = lanes.run_within(sharers, drawn.opens);
    reservation<Lanes> held{map, lanes, lane_group, id, drawn.round, drawn.opens};
    if (held.leads()) held.found = ring_of(held).ask(held.round, held.group_size());
    held.share();
    return held;
  }

  // Sets the bit of each lane that has reserved a block of a new slab.
  template <class Lanes>
  LANEMALLOC_INLINE static void claim(reservation<Lanes>& held, bool has_claimed = false) {
    if (!has_claimed) held.clashes = block_bitmap<Lanes>(held.map).claim_new(held);
    // Passes on what the lanes that set the bits have acquired.
    held.lanes.sync();
  }

  // After claim(): whether held.block() is the lane's, and it has no round to open.
  template <class Lanes>
  LANEMALLOC_INLINE static bool is_served(const reservation<Lanes>& held) {
    return all_of(held.is_in_new_slab(), held.clashes == 0, !has_duty(held));
  }

  // Opens rounds, waits for those of other waves, and searches partly used slabs.
  template <bool OpensAhead, class Lanes>
  LANEMALLOC_INLINE static attempt complete(reservation<Lanes>& held, bool has_claimed,
                                            bool was_refused) {
    has_claimed = all_of(has_claimed, held.is_in_new_slab());
    if (has_duty(held)) {
      if constexpr (OpensAhead) {
        // That loop leaves no registers for what the caller holds.
        reservation<Lanes> kept = held;
        const bool had_claimed = has_claimed;
        force_to_stack(kept, had_claimed);
        opener(held).open_with_chain(kept);
        held = kept;
        has_claimed = had_claimed;
      } else if (is_unposted(held)) {
        opener::open(held, was_refused);
      }
    }
    await_slabs(held);
    claim(held, has_claimed);
    if (!held.lanes.any(any_of(held.clashes != 0, !held.is_in_new_slab()))) return {held.block()};

    attempt_end end = attempt_end::open;
    if (held.found.reserved() == 0 && held.found.is_of(lap_of(held)) &&
        held.found.slab() != reserved_blocks::not_admitted) {
      const bool has_looked = held.found.slab() != reserved_blocks::not_sought;
      end = has_looked ? attempt_end::shortage : attempt_end::crowded;
    }
    return {block_bitmap<Lanes>::claim_rest(held), end};
  }

  // Whether a lane that has met a shortage might get a block of this class with no new pages.
  [[nodiscard]] LANEMALLOC_INLINE static bool may_have_free_block(heap_map map, size_class of) {
    const ring shared(map, cursor_id::shared(of, 0));
    return slab_lists<Platform>(map).may_have_free_block(of) ||
           shared.look(shared.opened_rounds() - 1).unclaimed().count != 0;
  }

 private:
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
    return {static_cast<u32>(last >> 32), opaque(u32{static_cast<u32>(last) < units}) != 0};
  }

  template <class Lanes>
  LANEMALLOC_INLINE static ring ring_of(const reservation<Lanes>& held) {
    return {held.map, held.cursor};
  }
  template <class Lanes>
  LANEMALLOC_INLINE static u32 lap_of(const reservation<Lanes>& held) {
    return ring_of(held).lap(held.round);
  }
  template <class Lanes>
  LANEMALLOC_INLINE static bool is_unposted(const reservation<Lanes>& held) {
    return held.found.is_before(lap_of(held));
  }

  template <class Lanes>
  LANEMALLOC_INLINE static bool has_duty(const reservation<Lanes>& held) {
    return all_of(held.opens, any_of(is_unposted(held), held.found.leads_on()));
  }

  // Waits for active slabs that were not posted yet, and closes rounds that have run out. This
  // wave's own openers have posted by now, so waits cannot form a cycle.
  template <class Lanes>
  LANEMALLOC_INLINE static void await_slabs(reservation<Lanes>& held) {
    const ring own = ring_of(held);
    const bool was_early = held.leads() && is_unposted(held) && held.found.unclaimed().count == 0;
    bool waits = was_early;
    // The wave waits as one: a lane that slept alone would split it for the rest of the call.
    for (auto wait = ring::patience(); held.lanes.any(waits) && wait.pause();) {
      if (waits) waits = own.look(held.round).is_before(lap_of(held));
    }
    if (was_early && !waits) held.found = own.ask(held.round, held.group_size());
    held.share();

    // A partly used or reclaimed slab has fewer blocks than its round has tickets: skip the rest.
    const u32 reserved = held.found.reserved();
    const u32 end = held.found.asked() + held.group_size();
    if (held.leads() && !is_unposted(held) && end >= reserved &&
        (end != reserved || !held.block_class().fills_slab(end))) {
      own.close(held.round);
    }
  }
};

}  // namespace lanemalloc::detail
