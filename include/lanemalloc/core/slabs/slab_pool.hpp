// The life of a slab: formatting, counting its blocks, listing it when partly free, retiring it.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/growth_result.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/pages/page_pool.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
#include <lanemalloc/core/slabs/locality.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A right to `count` blocks of a slab. Which blocks they are is decided later, in the bitmap.
struct reserved_blocks {
  // As `slab`, with a count of zero: no slab was looked for.
  static constexpr u32 not_sought = 1;

  u32 slab = 0;  // its first page
  u32 count = 0;
};

// A `Cache` for slab_pool::give_back() that always frees the pages.
struct no_cache {
  LANEMALLOC_INLINE static bool keep(heap_map /*map*/, u32 /*slab*/, page_state /*last*/) {
    return false;
  }
};

// A slab's state counts its live plus its reserved blocks, so the slab cannot be retired or change
// class while a lane holds either. The lane that brings the count to zero owns the slab.
//
// Each class has two lists: half-free slabs, and "open" ones, with any free block. An entry may be
// stale, so it is checked against the slab's state. But no slab may be missing from its list, so a
// lane removes an entry only just before it reserves the slab's free blocks, or finds them gone.
//
// All members are called by one lane on its own.
template <class Platform, class Source>
class slab_pool {
 public:
  LANEMALLOC_INLINE explicit slab_pool(heap_map map) : map_(map) {}

  // The fast way to get pages for a slab. Call format() next if it succeeds, and take() if not.
  [[nodiscard]] LANEMALLOC_INLINE page_guess try_new(size_class of) const {
    return pages().try_guess(of.slab_pages(), [slack = read_slack()](u32 backed, u32 ceiling) {
      return !is_much(slack, backed, ceiling);
    });
  }

  // Relaxed: other lanes learn of the slab through the release in post(). Its bitmap is clear.
  LANEMALLOC_INLINE void format(u32 slab, size_class of) const {
    const page_state first = page_state::full_slab(of, own_locality<Platform>());
    Platform::store(state(slab), first.word(), order::relaxed);
    LANEMALLOC_NO_UNROLL
    for (u32 page = 1; page < of.slab_pages(); ++page) {
      Platform::store(state(slab + page), first.tail(page).word(), order::relaxed);
    }
  }

  // Reserves the free blocks of one slab, new or partly used. The count is zero if there is none.
  //
  // A slab that has just become half-free is usually about to be empty, and taking it then yields
  // half a slab for more work than a new one. So half-free slabs are used only once they add up to
  // a share of the heap (the "slack"). While the heap cannot grow, any open slab will do.
  [[nodiscard]] LANEMALLOC_OUTLINE static reserved_blocks take(heap_map map, size_class of,
                                                               page_guess missed,
                                                               bool was_refused) {
    const slab_pool pool(map);
    force_to_stack(pool, of, missed, was_refused);
    pool.pages().review(missed.to_review, of.slab_pages());
    if (!missed.is_tried() && pool.has_much_slack()) {
      if (const reserved_blocks found = pool.take_listed(of, half_free); found.count != 0) {
        pool.pages().uncount(of.slab_pages());
        return found;
      }
    }
    // More pages are wanted than exist, so growing is quicker than competing for freed ones.
    if (missed.used + of.slab_pages() > missed.top && !was_refused && pool.may_grow_for(of)) {
      pool.pages().uncount(of.slab_pages());
      return {reserved_blocks::not_sought, 0};
    }
    const u32 slab = pool.pages().take(of.slab_pages(), missed);
    if (slab != no_page) {
      pool.format(slab, of);
      return {slab, of.capacity()};
    }
    return was_refused || !pool.may_grow_for(of) ? pool.take_listed(of, open) : reserved_blocks{};
  }

  LANEMALLOC_INLINE void give_back_unused(reserved_blocks reserved) const {
    Platform::release_fence();
    give_back<no_cache>(reserved);
  }

  // Subtracts freed blocks from a slab's count. Needs a release fence since their last use. A slab
  // that this empties is retired, unless `Cache::keep(map, slab, last state)` caches it.
  template <class Cache>
  LANEMALLOC_INLINE void give_back(reserved_blocks reserved) const {
    // Pairs with the acquires in retire() and take_spare().
    const page_state before(
        Platform::fetch_add(state(reserved.slab), 0 - u64{reserved.count}, order::fenced));
    if (before.crosses_threshold(reserved.count)) {
      reclassify<Cache>(map_, reserved.slab, before, reserved.count);
    }
  }

  // Reserves all of an empty slab for the cache. As an atomic update it continues the release
  // sequence of every free, for whoever retires the slab. Until then the bitmap orders each reuse.
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks refill(u32 slab, page_state last) const {
    Platform::fetch_add(state(slab), u64{last.capacity()}, order::relaxed);
    return {slab, last.capacity()};
  }

  [[nodiscard]] LANEMALLOC_INLINE bool may_have_free_block(size_class of) const {
    return listed(of, open).may_have_members();
  }

 private:
  static constexpr u32 open = open_slabs;
  static constexpr u32 half_free = half_free_slabs;
  static constexpr u32 half_free_tries = 8;

  [[nodiscard]] LANEMALLOC_INLINE page_pool<Platform, Source> pages() const {
    return page_pool<Platform, Source>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE u64* state(u32 page) const { return &map_.record(page)->state; }
  [[nodiscard]] LANEMALLOC_INLINE page_set<Platform> listed(size_class of, u32 list) const {
    return {map_, slab_set(of, list)};
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 read_slack() const {
    return Platform::load(&map_.header()->half_free_pages, order::relaxed);
  }

  // Whether half-free slabs exceed a quarter of the heap plus 32 MiB, or half of a small heap. They
  // also split the free pages, so a sixteenth of the limit is always too much.
  LANEMALLOC_INLINE static bool is_much(u32 slack, u32 backed, u32 ceiling) {
    const u32 most = min_of(min_of(backed / 2, (backed / 4) + 512), ceiling / 16);
    return static_cast<i32>(slack) > static_cast<i32>(most);
  }

  [[nodiscard]] LANEMALLOC_INLINE bool may_grow_for(size_class of) const {
    const growth_state growth(Platform::load(&map_.header()->growth_state, order::relaxed));
    return !growth.last().refuses(of.slab_pages());
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_much_slack() const {
    return is_much(read_slack(), Platform::load(&map_.header()->backed_pages, order::relaxed),
                   Platform::load(&map_.header()->ceiling_pages, order::relaxed));
  }

  // The sum follows the slabs' states, since most list entries are stale after a grid frees all at
  // once. It orders nothing, and may be negative for a moment.
  LANEMALLOC_INLINE void add_slack(u32 count) const {
    Platform::fetch_add(&map_.header()->half_free_pages, count, order::relaxed);
  }

  template <class Cache>
  LANEMALLOC_OUTLINE static void reclassify(heap_map map, u32 slab, page_state before, u32 count) {
    if (before.taken() != count) {
      slab_pool(map).relist(slab, before, before.less(count));
      return;
    }
    if (before.is_half_free()) slab_pool(map).add_slack(0 - before.block_class().slab_pages());
    if (!Cache::keep(map, slab, before)) slab_pool(map).retire(slab, before);
  }

  LANEMALLOC_INLINE void relist(u32 slab, page_state before, page_state after) const {
    const size_class of = before.block_class();
    const u32 last = after.is_half_free() ? half_free : open;
    if (last == half_free) add_slack(of.slab_pages());
    LANEMALLOC_NO_UNROLL
    for (u32 list = before.is_full() ? open : half_free; list <= last; ++list) {
      listed(of, list).insert(slab / 64, bit_at(opaque(slab)));
    }
  }

  // The open list is tried until it is empty. That terminates: on each turn this lane or another
  // removes an entry or a stale mark. A half-free slab is optional, and gets only a few tries.
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks take_listed(const size_class& of,
                                                              u32 list) const {
    LANEMALLOC_NO_UNROLL
    for (u32 tries = 0; list == open || tries < half_free_tries; ++tries) {
      const u32 slab = listed(of, list).pick();
      if (slab == no_page) break;
      force_to_stack(slab);
      if (slab == try_again || listed(of, list).remove(slab / 64, bit_at(slab)) == 0) continue;
      if (const u32 count = take_spare(slab, of, list); count != 0) return {slab, count};
    }
    return {};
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

  LANEMALLOC_INLINE void retire(u32 slab, page_state before) const {
    const size_class of = before.block_class();
    if (!before.is_full()) listed(of, open).forget(slab / 64, bit_at(slab));
    if (before.is_half_free()) listed(of, half_free).forget(slab / 64, bit_at(slab));
    // Collects the release of every free in this slab, to pass on with the pages.
    Platform::exchange(state(slab), before.freed().word(), order::acquire);
    LANEMALLOC_NO_UNROLL
    for (u32 page = 1; page < of.slab_pages(); ++page) {
      Platform::store(state(slab + page), page_state().word(), order::relaxed);
    }
    pages().give_back(slab, of.slab_pages());
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
