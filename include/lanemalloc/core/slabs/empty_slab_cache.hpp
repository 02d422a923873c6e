// Caches a slab that frees have emptied, so that a later round need not format a new one.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/slabs/active_slab_ring.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A small grid lasts as long as its slowest wave, which is the one that opens a round or waits for
// an opener. So an empty slab is posted as the active slab of a round that its cursor has yet to
// reach. Its blocks then count as reserved, and idle reclaim takes them back like any others.
//
// Only the lowest pages are cached, which bounds the idle memory and splits no run above them.
template <class Platform, class Source, u32 RingSlots>
class empty_slab_cache {
 public:
  // For the lane that brought the slab's count to zero. If false, that lane must retire the slab.
  [[nodiscard]] LANEMALLOC_INLINE static bool keep(heap_map map, u32 slab, page_state last) {
    using ring = active_slab_ring<Platform, RingSlots>;
    if (slab >= cache_pages || !is_wanted(map, slab)) return false;
    const ring home(map, cursor_id(last.block_class(), last.cursor()));
    return home.post_ahead(slab_pool<Platform, Source>(map).refill(slab, last), false);
  }

 private:
  // Above this the cache could not cover the demand. Rounds are then opened anyway, and that is
  // fastest when all the lowest pages are free.
  static constexpr u32 most_used_pages = 4 * cache_pages;

  // These are hints, which may be stale.
  LANEMALLOC_INLINE static bool is_wanted(heap_map map, u32 slab) {
    return all_of(slab < Platform::peek(&map.header()->ceiling_pages) / 16,
                  page_counts<Platform>(map).used() <= most_used_pages);
  }
};

}  // namespace lanemalloc::detail
