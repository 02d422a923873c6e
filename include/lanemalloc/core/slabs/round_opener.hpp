// What the lane with a round's first ticket does: it gets a slab for that round, or for a later
// one.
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

namespace lanemalloc::detail {

// Lanes that come while a round is being opened have to wait. So an opener that finds its cursor
// busy also opens a round ahead, whose own opener does the same for as long as the cursor stays
// busy. Each opener that is late starts one more such chain, until they keep up with the demand.
//
// An opener waits for nothing. All members are called by one lane on its own.
template <class Platform, class Source, u32 RingSlots>
class round_opener {
 public:
  template <class Lanes>
  LANEMALLOC_INLINE explicit round_opener(const reservation<Lanes>& held)
      : map_(held.map), cursor_(held.cursor), round_(held.round) {}

  // Opens the round of `held`, whose cursor is shared. If that gets the lane group its blocks,
  // `held.found` becomes the slab. `held` may be in registers.
  template <class Lanes>
  LANEMALLOC_INLINE static void open(reservation<Lanes>& held, bool was_refused) {
    opening next = take_slab(held, held.map, held.cursor, was_refused);
    held.cursor.assume_shared();
    next.idle = round_opener(held).post(held, next.idle);
    tidy_if_needed(held, held.map, held.cursor, next);
    held.cursor.assume_shared();
  }

  // The same if the round is not open yet, for any cursor, and then opens one ahead if that is due.
  // `held` is to lie on the stack.
  template <class Lanes>
  LANEMALLOC_INLINE void open_with_chain(reservation<Lanes>& held) {
    bool is_late = held.found.is_before(own().lap(round_));
    bool leads_on = held.found.leads_on();
    LANEMALLOC_NO_UNROLL
    while (is_late || (leads_on && may_open_ahead())) {
      force_to_stack(is_late);
      opening next = take_slab(*this, map_, cursor_, false);
      leads_on = all_of(is_busy(), next.idle.count != 0);
      if (is_late) {
        next.idle = post(held, next.idle);
      } else if (next.idle.count != 0 && own().post_ahead(next.idle, leads_on)) {
        next.idle.count = 0;
      }
      leads_on = leads_on && is_late;
      is_late = false;
      tidy_if_needed(*this, map_, cursor_, next);
    }
  }

 private:
  using ring = active_slab_ring<Platform, RingSlots>;
  using slabs = slab_pool<Platform, Source>;

  struct opening {
    reserved_blocks idle;  // blocks that are in no slot
    u32 to_review;         // see page_guess
  };

  static constexpr u32 most_rounds_ahead = 4;

  [[nodiscard]] LANEMALLOC_INLINE ring own() const { return {map_, cursor_}; }

  // Whether the cursor has moved on enough, since this round began, to be worth opening ahead of,
  // and not so far that this could not keep up. A shared cursor's demand comes in bursts, in which
  // many rounds open at once anyway. Tests take those too, since their slabs have few blocks.
  [[nodiscard]] LANEMALLOC_INLINE bool is_busy() const {
    if (!cursor_.is_local() && RingSlots == ring_slots_per_class) return false;
    constexpr u32 sixteenth_shift = 28;
    const u32 sixteenths = static_cast<u32>(own().tickets() >> sixteenth_shift) - (round_ * 16);
    return sixteenths - 1 < 16 * most_rounds_ahead;
  }

  [[nodiscard]] LANEMALLOC_INLINE bool may_open_ahead() const {
    return all_of(own().cached_rounds(own().opened_rounds()) < most_rounds_ahead,
                  slabs(map_).has_plenty());
  }

  // `map` and `cursor` are members of `owner`, which is spilled for the rare calls.
  template <class Owner>
  [[nodiscard]] LANEMALLOC_INLINE static opening take_slab(Owner& owner, const heap_map& map,
                                                           cursor_id& cursor, bool was_refused) {
    const page_guess guess = slabs(map).try_new(cursor);
    // So that what follows from it takes no register across try_new().
    cursor = cursor_id(opaque(cursor.word()));
    if (guess.is_taken()) {
      slabs(map).format(guess.first, cursor);
      return {{guess.first, cursor.block_class().capacity()}, guess.to_review};
    }
    reserved_blocks reserved;
    spill_around(owner, [&] { reserved = slabs::take(map, cursor, guess, was_refused); });
    return {reserved, no_page};
  }

  template <class Owner>
  LANEMALLOC_INLINE static void tidy_if_needed(Owner& owner, heap_map map, cursor_id cursor,
                                               opening left) {
    if (left.idle.count != 0 || left.to_review != no_page) {
      spill_around(owner, [&] { tidy(map, cursor.block_class(), left); });
    }
  }

  // Posts the slab for this round, and returns the blocks that this evicts.
  template <class Lanes>
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks post(reservation<Lanes>& held,
                                                       reserved_blocks reserved) const {
    // Later lanes are to try for themselves, and not inherit this failure.
    if (reserved.count == 0) own().close(round_);
    u64 posted = active_slab(reserved, own().lap(round_)).word();
    // The lane group may have got blocks of an older round's slab in this slot.
    if (held.found.unclaimed().count == 0) {
      held.found = active_slab(posted);
      posted += active_slab::asking(held.group_size());
    }
    return own().post(round_, active_slab(posted)).unclaimed();
  }

  // The rare end of an opening: updates the free set's marks, and returns blocks that have no slot.
  LANEMALLOC_OUTLINE static void tidy(heap_map map, size_class of, opening left) {
    force_to_stack(map, left);
    page_pool<Platform, Source>(map).review(left.to_review, of.slab_pages());
    if (left.idle.count != 0) slabs(map).give_back_unused(left.idle);
  }

  heap_map map_;
  cursor_id cursor_;
  u32 round_;
};

}  // namespace lanemalloc::detail
