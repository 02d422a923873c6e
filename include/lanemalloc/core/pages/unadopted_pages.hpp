// Gives back the pages that the source has mapped ahead, once there is a hole below them.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/pages/backing.hpp>
#include <lanemalloc/core/pages/page_set.hpp>

namespace lanemalloc::detail {

// Such pages lie in older holes or above the top, and count against the limit. The heap finds them
// only by growing up to them, which the limit may forbid. So whoever makes a hole calls this.
//
// One lane calls it, under the growth lock.
template <class Platform, class Source>
class unadopted_pages {
 public:
  LANEMALLOC_INLINE static void release_from(const heap_map& map, u32 from) {
    extent hole{from, from};
    force_to_stack(hole);
    LANEMALLOC_NO_UNROLL
    while (hole.end != max_pages) {
      hole = next_hole(map, hole.end);
      release(map, hole);
    }
  }

  LANEMALLOC_OUTLINE static void release(heap_map map, extent pages) {
    if (pages.first != pages.end) Source(map.header()->source_state).release(pages);
  }

 private:
  // The last hole takes in all that is above the top, since one mapping may lie across that.
  [[nodiscard]] LANEMALLOC_OUTLINE static extent next_hole(heap_map map, u32 from) {
    const u32 top = backing<Platform>(map).top();
    const u32 first = next_page(map, {from, top}, true);
    const u32 end = next_page(map, {first, top}, false);
    return {max_of(first, from), end == top ? max_pages : end};
  }

  // The first of `pages` that is decommitted, or that is not; or else their end.
  LANEMALLOC_INLINE static u32 next_page(heap_map map, extent pages, bool is_decommitted) {
    const page_set<Platform> decommitted(map, decommitted_page_set);
    LANEMALLOC_NO_UNROLL
    for (u32 next = pages.first; next < pages.end; next = (next | 63) + 1) {
      const u64 members = decommitted.members(next / 64);
      const u64 found = page_span(next, pages.end) & (is_decommitted ? members : ~members);
      if (found != 0) return (next / 64 * 64) + lowest_bit(found);
    }
    return pages.end;
  }
};

}  // namespace lanemalloc::detail
