// Makes room for a run in a heap that cannot grow, by moving memory from one address to another.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/pages/backing.hpp>
#include <lanemalloc/core/pages/free_runs.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/pages/unadopted_pages.hpp>

namespace lanemalloc::detail {

// A run needs addresses in a row, but not memory in a row, and a heap has more addresses than
// memory. So free pages between live blocks are given back, and as many are mapped where it fits.
//
// One lane calls it, under the growth lock.
template <class Platform, class Source>
class remapping {
 public:
  // Has the `target` mapped, each of whose pages is free, decommitted or above the top. Returns the
  // pages to adopt, or none. Nothing is given back unless that looks like enough.
  [[nodiscard]] LANEMALLOC_INLINE static extent map_at(const heap_map& map, extent target) {
    force_to_stack(target);
    map_reply got = ask(map, target);
    force_to_stack(got);
    u32 missing = got.missing_pages <= page_counts<Platform>(map).free() ? got.missing_pages : 0;
    u32 next = 0;
    bool is_counting = true;
    force_to_stack(missing, next, is_counting);
    // The free pages are walked twice: to count what could be given back, and to give it back.
    LANEMALLOC_NO_UNROLL
    while (missing != 0) {
      const extent free = next_free(map, next, target);
      if (free.end == 0) break;
      next = free.end;
      extent spare = pieces_within(map, free);
      force_to_stack(spare);
      if (!is_counting) spare.end = decommit(map, spare);
      if (!is_counting) unadopted::release(map, spare);
      missing -= min_of(missing, spare.end - spare.first);
      if (all_of(missing == 0, is_counting)) {
        missing = got.missing_pages;
        next = 0;
        is_counting = false;
      }
    }
    if (is_counting) return got.mapped;
    unadopted::release_from(map, backing<Platform>(map).frontier());
    return ask(map, target).mapped;
  }

 private:
  using unadopted = unadopted_pages<Platform, Source>;

  LANEMALLOC_INLINE static Source source(heap_map map) {
    return Source(map.header()->source_state);
  }

  // The first stretch of free pages, from `from` on, that is long enough to hold a mapping, less
  // the target. That begins where a stretch does.
  [[nodiscard]] LANEMALLOC_OUTLINE static extent next_free(heap_map map, u32 from, extent target) {
    const free_runs<Platform> runs(map);
    const u32 top = Platform::load(&map.header()->top, order::relaxed);
    const u32 least = source(map).granule_pages();
    force_to_stack(from, target, top, least);
    const u32 first = runs.find(from, least, from, top);
    if (first == no_page) return {};
    const u32 end = runs.end_of(first + 1, top);
    return {first < target.first ? first : max_of(first, min_of(target.end, end)), end};
  }

  [[nodiscard]] LANEMALLOC_OUTLINE static map_reply ask(heap_map map, extent target) {
    return source(map).map(target);
  }
  [[nodiscard]] LANEMALLOC_OUTLINE static extent pieces_within(heap_map map, extent pages) {
    return source(map).pieces_within(pages);
  }
  // Returns the end of the pages that it got, which are all or none.
  [[nodiscard]] LANEMALLOC_OUTLINE static u32 decommit(heap_map map, extent pages) {
    const backing<Platform> memory(map);
    force_to_stack(memory, pages);
    return pages.first != pages.end && memory.decommit(pages) ? pages.end : pages.first;
  }
};

}  // namespace lanemalloc::detail
