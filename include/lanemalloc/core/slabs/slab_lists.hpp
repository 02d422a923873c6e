// The lists of partly used slabs, and when one of those is taken in place of a new slab.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/pages/page_budget.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A right to `count` blocks of a slab. Which blocks they are is decided later, in the bitmap.
struct reserved_blocks {
  // As `slab`, with a count of zero: no slab was looked for.
  static constexpr u32 not_sought = 1;
  // Likewise: the cursor is to have none (core/slabs/local_quota.hpp).
  static constexpr u32 not_admitted = 2;

  u32 slab = 0;  // its first page
  u32 count = 0;
};

// Each class has two lists: half-free slabs, and "open" ones, with any free block. An entry may be
// stale, so it is checked against the slab's state. But no slab may be missing from its list, so a
// lane removes an entry only just before it reserves the slab's free blocks, or finds them gone.
//
// A partly used slab is slow to allocate from, and is often about to be empty. So one is taken only
// to save much memory: once half-free slabs add up to a share of all slabs (the "slack"). Less is
// tolerated over the budget, and among long runs, which cannot use the room in slabs. Least is in a
// cramped heap. If long runs churn in one that is three quarters full, the lowest slabs are filled
// first: the highest then drain, and leave whole mappings free.
//
// All members are called by one lane on its own.
template <class Platform>
class slab_lists {
 public:
  LANEMALLOC_INLINE explicit slab_lists(heap_map map) : map_(map) {}

  // For page_pool::try_guess(). It says no wherever take_if_worthwhile() would look.
  [[nodiscard]] LANEMALLOC_INLINE auto welcomes_new_slab() const {
    return [lists = *this, budget = budget(), slack = read_slack()](u32 used, u32 low,
                                                                    const opener_hints& hints) {
      return !all_of(hints.has_long_churn, low != used) && used <= budget &&
             !lists.is_much(slack, used, hints.ceiling);
    };
  }

  // These two reserve the free blocks of a listed slab. The count is zero if they take none.
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks take_if_worthwhile(const size_class& of,
                                                                     const u32& used) const {
    const opener_hints hints = counts().hints();
    const u32 slack = read_slack();
    const u32 high = hints.in_long_runs;
    const bool has_long_churn = all_of(high != 0, hints.has_long_churn);
    u32 share = any_of(has_long_churn, used > budget()) ? 4 : 0;
    if (share == 0 && is_much(slack, used, hints.ceiling)) share = 2;
    if (counts().is_cramped(used, high, hints.ceiling)) share = 16;
    if (has_long_churn && used > hints.ceiling / 4 * 3) share = lowest_first;
    force_to_stack(share);
    reserved_blocks found;
    LANEMALLOC_NO_UNROLL
    for (u32 list = share == lowest_first ? open : half_free; share != 0 && found.count == 0;
         list = open) {
      found = take_listed(of, list, share);
      if (list == open || share == 2) break;
    }
    return found;
  }
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks take_any(const size_class& of) const {
    return take_listed(of, open, 0);
  }

  [[nodiscard]] LANEMALLOC_INLINE bool may_have_free_block(size_class of) const {
    return listed(of, open).may_have_members();
  }

  // For a slab whose count has fallen past a threshold, but not to zero.
  LANEMALLOC_INLINE void relist(u32 slab, page_state before, page_state after) const {
    const size_class of = before.block_class();
    const u32 last = after.is_half_free() ? half_free : open;
    if (last == half_free) add_slack(of.slab_pages());
    LANEMALLOC_NO_UNROLL
    for (u32 list = before.is_full() ? open : half_free; list <= last; ++list) {
      listed(of, list).insert(slab / 64, bit_at(opaque(slab)));
    }
    counts().note_free();
  }

  LANEMALLOC_INLINE void note_emptied(page_state before) const {
    if (before.is_half_free()) add_slack(0 - before.block_class().slab_pages());
  }

  // For an empty slab that is being retired.
  LANEMALLOC_INLINE void forget(u32 slab, page_state before) const {
    const size_class of = before.block_class();
    if (!before.is_full()) listed(of, open).forget(slab / 64, bit_at(slab));
    if (before.is_half_free()) listed(of, half_free).forget(slab / 64, bit_at(slab));
  }

 private:
  static constexpr u32 open = open_slabs;
  static constexpr u32 half_free = half_free_slabs;
  static constexpr u32 optional_tries = 8;
  static constexpr u32 least_slack = (64U << 20) / page_bytes;
  // The share with which the lowest slabs are taken. Few may be passed over, or they would be met
  // again on every try.
  static constexpr u32 lowest_first = 64;

  [[nodiscard]] LANEMALLOC_INLINE page_counts<Platform> counts() const {
    return page_counts<Platform>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 budget() const { return page_budget<Platform>(map_).pages(); }
  [[nodiscard]] LANEMALLOC_INLINE u64* state(u32 page) const { return &map_.record(page)->state; }
  [[nodiscard]] LANEMALLOC_INLINE page_set<Platform> listed(size_class of, u32 list) const {
    return {map_, slab_set(of, list)};
  }

  // The sum follows the slabs' states, since most list entries are stale after a grid frees all at
  // once. It orders nothing, and may be negative for a moment.
  LANEMALLOC_INLINE void add_slack(u32 count) const {
    Platform::fetch_add(&map_.header()->half_free_pages, count, order::relaxed);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 read_slack() const {
    return Platform::load(&map_.header()->half_free_pages, order::relaxed);
  }

  // Whether half-free slabs exceed a quarter of all slabs plus `least_slack`. Runs earn no slack,
  // since the holes between them waste their share. Half-free slabs also split the free pages, so a
  // sixteenth of the limit is always too much.
  [[nodiscard]] LANEMALLOC_INLINE bool is_much(u32 slack, u32 used, u32 ceiling) const {
    return static_cast<i32>(slack) > static_cast<i32>(min_of(least_slack, ceiling / 16)) &&
           slack > min_of((counts().in_slabs(used) / 4) + least_slack, ceiling / 16);
  }

  // Takes a slab of the list that has a `share`-th of its blocks free. That is optional, and gets
  // only a few tries. With a share of zero any block will do, and the list is tried until it is
  // empty. That terminates: on each turn this lane or another removes an entry or a stale mark.
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks take_listed(const size_class& of, u32 list,
                                                              u32 share) const {
    u32 tries = 0;
    force_to_stack(*this, list, share, tries);
    LANEMALLOC_NO_UNROLL
    for (; share == 0 || tries < optional_tries; ++tries) {
      // Lanes that go for the lowest slab collide, so each try is spread wider.
      const u32 slab = listed(of, list).pick(share == lowest_first ? 1U << (2 * tries) : 64);
      if (slab == no_page) break;
      force_to_stack(slab);
      if (slab == try_again || (list == open && share != 0 && !has_share_free(slab, of, share)))
        continue;
      if (listed(of, list).remove(slab / 64, bit_at(slab)) == 0) continue;
      if (const u32 count = take_spare(slab, of, list); count != 0) return {slab, count};
    }
    return {};
  }

  // True of a stale entry too, so that it is removed.
  [[nodiscard]] LANEMALLOC_INLINE bool has_share_free(u32 slab, size_class of, u32 share) const {
    const page_state seen(Platform::load(state(slab), order::relaxed));
    return !seen.is_slab_of(of) || seen.is_full() ||
           (seen.capacity() - seen.taken()) * share >= seen.capacity();
  }

  // Leaves a sixteenth of a half-free slab unreserved, since its last free bits are slow to find.
  [[nodiscard]] LANEMALLOC_INLINE u32 take_spare(u32 slab, size_class of, u32 list) const {
    page_state seen(Platform::load(state(slab), order::relaxed));
    // At zero the slab is being retired or refilled.
    while (seen.is_slab_of(of) && seen.taken() != 0) {
      const u32 most = seen.capacity() - (list == half_free ? seen.capacity() / 16 : 0);
      if (list == half_free ? !seen.is_half_free() : seen.is_full()) break;
      const u32 spare = most - seen.taken();
      const page_state found(Platform::compare_exchange(state(slab), seen.word(),
                                                        seen.word() + spare, order::acquire));
      if (found.word() == seen.word()) {
        if (seen.is_half_free()) add_slack(0 - of.slab_pages());
        return spare;
      }
      seen = found;
    }
    return 0;
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
