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
  LANEMALLOC_INLINE round_opener(heap_map map, cursor_id cursor, u32 round)
      : map_(map), cursor_(cursor), round_(round) {}

  // `found` is what the opener's lane group, of `lanes` lanes, found in the round's slot. If this
  // gets the group its blocks, it becomes that slab. Both are to lie on the stack.
  // The slow path never `OpensAhead`: it is there because memory is short.
  template <bool OpensAhead>
  LANEMALLOC_INLINE void run(active_slab& found, const u32& lanes, bool was_refused) {
    bool is_late = found.is_before(own().lap(round_));
    bool leads_on = found.leads_on();
    LANEMALLOC_NO_UNROLL
    while (is_late || (OpensAhead && leads_on && may_open_ahead())) {
      force_to_stack(is_late);
      opening next = take_slab(was_refused);
      leads_on = OpensAhead && all_of(is_busy(), next.idle.count != 0);
      if (is_late) {
        next.idle = post(found, lanes, next.idle);
      } else if (next.idle.count != 0 && own().post_ahead(next.idle, leads_on)) {
        next.idle.count = 0;
      }
      leads_on = leads_on && is_late;
      is_late = false;
      if (next.idle.count != 0 || next.to_review != no_page) {
        spill_around(*this, [&] { tidy(map_, cursor_.block_class(), next); });
      }
      if (!OpensAhead) break;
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

  [[nodiscard]] LANEMALLOC_INLINE opening take_slab(bool was_refused) {
    const page_guess guess = slabs(map_).try_new(cursor_);
    // So that what follows from it takes no register across try_new().
    cursor_ = cursor_id(opaque(cursor_.word()));
    if (guess.is_taken()) {
      slabs(map_).format(guess.first, cursor_);
      return {{guess.first, cursor_.block_class().capacity()}, guess.to_review};
    }
    reserved_blocks reserved;
    spill_around(*this, [&] { reserved = slabs::take(map_, cursor_, guess, was_refused); });
    return {reserved, no_page};
  }

  // Posts the slab for this round, and returns the blocks that this evicts.
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks post(active_slab& found, const u32& lanes,
                                                       reserved_blocks reserved) const {
    // Later lanes are to try for themselves, and not inherit this failure.
    if (reserved.count == 0) own().close(round_);
    u64 posted = active_slab(reserved, own().lap(round_)).word();
    // The lane group may have got blocks of an older round's slab in this slot.
    if (found.unclaimed().count == 0) {
      found = active_slab(posted);
      posted += active_slab::asking(lanes);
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
