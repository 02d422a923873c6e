// The life of a slab: formatting it, counting its blocks, and retiring it.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/growth_result.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/pages/page_pool.hpp>
#include <lanemalloc/core/slabs/local_quota.hpp>
#include <lanemalloc/core/slabs/slab_lists.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A `Cache` for slab_pool::reclassify() that always frees the pages.
struct no_cache {
  LANEMALLOC_INLINE static bool keep(heap_map /*map*/, u32 /*slab*/, page_state /*last*/) {
    return false;
  }
};

// A slab's state counts its live plus its reserved blocks, so the slab cannot be retired or change
// class while a lane holds either. The lane that brings the count to zero owns the slab.
//
// All members are called by one lane on its own.
template <class Platform, class Source>
class slab_pool {
 public:
  LANEMALLOC_INLINE explicit slab_pool(heap_map map) : map_(map) {}

  // The fast way to get pages for a slab. Call format() next if it succeeds, and take() if not.
  [[nodiscard]] LANEMALLOC_INLINE page_guess try_new(cursor_id cursor) const {
    const auto is_welcome = [welcomes = lists().welcomes_new_slab(), cursor](
                                u32 used, u32 low, const opener_hints& hints) {
      return all_of(welcomes(used, low, hints),
                    !cursor.is_local() || quota::admits_all(hints.ceiling));
    };
    return pages().try_guess(cursor.block_class().slab_pages(), is_welcome);
  }

  // Relaxed: other lanes learn of the slab through the release in post(). Its bitmap is clear.
  LANEMALLOC_INLINE void format(u32 slab, cursor_id cursor) const {
    const size_class of = cursor.block_class();
    const page_state first = page_state::full_slab(of, cursor.number());
    Platform::store(state(slab), first.word(), order::relaxed);
    LANEMALLOC_NO_UNROLL
    for (u32 page = 1; page < of.slab_pages(); ++page) {
      Platform::store(state(slab + page), first.tail(page).word(), order::relaxed);
    }
  }

  // Reserves the free blocks of one slab, new or partly used. The count is zero if there is none.
  // While the heap cannot grow, any slab with a free block will do.
  [[nodiscard]] LANEMALLOC_INLINE static reserved_blocks take(heap_map map, cursor_id cursor,
                                                              page_guess missed, bool was_refused) {
    const slab_pool pool(map);
    const size_class of = cursor.block_class();
    force_to_stack(pool, of, cursor, missed, was_refused);
    reserved_blocks found = take_without_pages(map, cursor, missed, was_refused);
    if (any_of(found.count != 0, found.slab != 0)) return found;
    const u32 slab = pool.pages().take(of.slab_pages(), missed, was_refused);
    if (slab == no_page) return take_any(pool.map_, of, was_refused);
    pool.format(slab, cursor);
    return {slab, of.capacity()};
  }

  // Whether a slab can be taken before it is needed, with no fear that another request lacks it.
  [[nodiscard]] LANEMALLOC_INLINE bool has_plenty() const {
    const u32 ceiling = counts().ceiling();
    return all_of(counts().used() + (2 * cache_pages) < ceiling, may_grow_for(size_class(0)));
  }

  LANEMALLOC_INLINE void give_back_unused(reserved_blocks reserved) const {
    Platform::release_fence();
    const page_state before = subtract(reserved);
    if (before.crosses_threshold(reserved.count)) reclassify_uncached(map_, reserved, before);
  }

  // Subtracts blocks from a slab's count, and returns its old state. Needs a release fence since
  // their last use. If that crosses a threshold, the caller must call reclassify().
  [[nodiscard]] LANEMALLOC_INLINE page_state subtract(reserved_blocks freed) const {
    // Pairs with the acquires in retire() and slab_lists::take_spare().
    return page_state(Platform::fetch_add(state(freed.slab), 0 - u64{freed.count}, order::fenced));
  }

  // Lists the slab or, if it is now empty, retires it unless `Cache::keep()` caches it.
  template <class Cache>
  LANEMALLOC_INLINE void reclassify(reserved_blocks freed, page_state before) const {
    if (before.taken() != freed.count) {
      lists().relist(freed.slab, before, before.less(freed.count));
      return;
    }
    lists().note_emptied(before);
    if (!Cache::keep(map_, freed.slab, before)) retire(freed.slab, before);
  }

  LANEMALLOC_OUTLINE static void reclassify_uncached(heap_map map, reserved_blocks freed,
                                                     page_state before) {
    slab_pool(map).reclassify<no_cache>(freed, before);
  }

  // Reserves all of an empty slab for the cache. As an atomic update it continues the release
  // sequence of every free, for whoever retires the slab. Until then the bitmap orders each reuse.
  [[nodiscard]] LANEMALLOC_INLINE reserved_blocks refill(u32 slab, page_state last) const {
    Platform::fetch_add(state(slab), u64{last.capacity()}, order::relaxed);
    return {slab, last.capacity()};
  }

 private:
  using quota = local_quota<Platform>;

  [[nodiscard]] LANEMALLOC_INLINE page_pool<Platform, Source> pages() const {
    return page_pool<Platform, Source>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE page_counts<Platform> counts() const { return pages().counts(); }
  [[nodiscard]] LANEMALLOC_INLINE slab_lists<Platform> lists() const {
    return slab_lists<Platform>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE u64* state(u32 page) const { return &map_.record(page)->state; }

  [[nodiscard]] LANEMALLOC_INLINE bool may_grow_for(size_class of) const {
    const growth_state growth(Platform::load(&map_.header()->growth_state, order::relaxed));
    return !growth.last().refuses(of.slab_pages());
  }

  // The ends of take() that need no pages: a partly used slab, `not_sought` or `not_admitted`.
  // With none of them, the result is empty.
  [[nodiscard]] LANEMALLOC_OUTLINE static reserved_blocks take_without_pages(heap_map map,
                                                                             cursor_id cursor,
                                                                             page_guess missed,
                                                                             bool was_refused) {
    const slab_pool pool(map);
    const size_class of = cursor.block_class();
    force_to_stack(pool, of, missed, was_refused);
    if (!missed.is_tried() && !quota::admits(map, cursor)) {
      pool.pages().uncount(of.slab_pages());
      return {reserved_blocks::not_admitted, 0};
    }
    pool.pages().review(missed.to_review, of.slab_pages());
    reserved_blocks found;
    if (!missed.is_tried()) found = pool.lists().take_if_worthwhile(of, missed.used);
    // More pages are wanted than exist, so growing is quicker than competing for freed ones.
    if (found.count == 0 && missed.used + of.slab_pages() > missed.top && !was_refused &&
        pool.may_grow_for(of)) {
      found.slab = reserved_blocks::not_sought;
    } else if (found.count == 0) {
      return {};
    }
    pool.pages().uncount(of.slab_pages());
    return found;
  }

  [[nodiscard]] LANEMALLOC_OUTLINE static reserved_blocks take_any(heap_map map, size_class of,
                                                                   bool was_refused) {
    const slab_pool pool(map);
    force_to_stack(pool, of);
    return was_refused || !pool.may_grow_for(of) ? pool.lists().take_any(of) : reserved_blocks{};
  }

  LANEMALLOC_INLINE void retire(u32 slab, page_state before) const {
    const size_class of = before.block_class();
    lists().forget(slab, before);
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
