// Puts a slab that frees have emptied back on offer, so that a later round need not be opened.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/pages/cache_loan.hpp>
#include <lanemalloc/core/slabs/active_slab_ring.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A small grid lasts as long as its slowest wave, and that is the one that opens a round or waits
// for it. So such a slab becomes *stock*: the offer of a round that its cursor has yet to reach.
// Its credits are then idle like any others, and a sweep takes them back.
//
// Only the lowest pages are kept so. That bounds the idle memory, and splits no run above them.
// Large blocks may have more, since even a small grid needs much of them.
template <class Platform, class Source, u32 RingSlots>
class empty_slab_cache {
 public:
  // For the lane that has brought the slab's count to zero. If false, the slab is still its own.
  [[nodiscard]] LANEMALLOC_INLINE static bool keep(heap_map map, u32 slab, page_state last) {
    using ring = active_slab_ring<Platform, RingSlots>;
    const u32 end = last.block_class().is_small() ? cache_pages : lent_cache_pages;
    if (slab >= end || !is_wanted(*map.header(), slab)) return false;
    if (slab >= cache_pages && !cache_loan<Platform>(map).borrow()) return false;
    const ring home(map, ring::id_for(last.block_class(), last.locality()));
    return home.post_ahead(slab_pool<Platform, Source>(map).refill(slab, last));
  }

 private:
  // Where more is in use than stock could cover, rounds are opened anyway, and are quickest where
  // all the lowest pages are free.
  static constexpr u32 most_used_pages = lent_cache_pages;

  // These are hints, which may be stale.
  LANEMALLOC_INLINE static bool is_wanted(const control& header, u32 slab) {
    return all_of(slab < Platform::peek(&header.ceiling_pages) / 16,
                  Platform::load(&header.used_pages, order::relaxed) <= most_used_pages);
  }
};

}  // namespace lanemalloc::detail
