// Tracks which pages have physical memory behind them.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/pages/metadata_clearing.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// A page below the top is used, free or decommitted (returned to the page source). A decommitted
// page keeps its metadata, because a search may be reading it. The heap grows at its
// frontier, the lowest unmapped page, so the source need only report one count of mapped pages. The
// one exception is core/pages/remapping.hpp.
//
// Only the holder of the growth lock calls these, and the lock orders their relaxed accesses.
template <class Platform>
class backing {
 public:
  LANEMALLOC_INLINE explicit backing(heap_map map) : map_(map) {}

  [[nodiscard]] LANEMALLOC_INLINE u32 top() const {
    return Platform::load(&map_.header()->top, order::relaxed);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 frontier() const {
    return Platform::load(&map_.header()->frontier, order::relaxed);
  }

  // How far the frontier has to move for there to be `count` free pages in a row.
  [[nodiscard]] LANEMALLOC_INLINE u32 end_of_new_run(u32 count) const {
    u32 first = frontier() - free_before(frontier(), count - 1);
    LANEMALLOC_NO_UNROLL
    for (u32 next = frontier(), end = top(); next < min_of(first + count, end);) {
      const u32 group = next / 64;
      const u32 stop = min_of(min_of(first + count, end), (group + 1) * 64);
      const u64 used =
          page_span(next, stop) & ~free_set().members(group) & ~decommitted_set().members(group);
      if (used != 0) first = (group * 64) + highest_bit(used) + 1;
      next = stop;
    }
    return first + count;
  }

  // Adds the newly mapped ones among `pages` to the free set, and advances the frontier. All of
  // them are mapped, and they begin no higher than the top.
  LANEMALLOC_OUTLINE static void adopt(heap_map map, wave<Platform> lanes, extent pages) {
    const u32 first = pages.first;
    const u32 end = pages.end;
    const backing memory(map);
    const u32 old_top = memory.top();
    u32 group = (first / 64) + lanes.rank();
    force_to_stack(memory, lanes, first, end, old_top, group);
    if (end > old_top) memory.raise_top(lanes, old_top, end);
    LANEMALLOC_NO_UNROLL
    for (; group < groups_for(end); group += lanes.size()) {
      const u64 mapped = page_span(max_of(group * 64, first), end);
      u64 gained = mapped & ~pages_below(old_top, group);
      if (gained != mapped) gained |= memory.decommitted_set().remove(group, mapped);
      memory.add_backed(count_bits(gained));
      if (gained != 0) memory.free_set().insert(group, gained);
    }
    lanes.sync();
    if (lanes.leads()) memory.set_frontier(memory.first_decommitted(memory.frontier()));
    lanes.sync();
  }

  // Decommits all of the pages, or none if any is in use. Called by one lane.
  [[nodiscard]] LANEMALLOC_INLINE bool decommit(const extent& pages) const {
    const u32 end = min_of(pages.end, top());
    force_to_stack(end);
    // Check first: a claim that has to be undone would hide free pages from other lanes.
    for (u32 next = pages.first; next < end; next = (next | 63) + 1) {
      if ((backed(next, end) & ~free_set().members(next / 64)) != 0) return false;
    }
    for (u32 next = pages.first; next < end; next = (next | 63) + 1) {
      const u64 got = free_set().remove(next / 64, backed(next, end));
      if (got == backed(next, end)) continue;
      if (got != 0) free_set().insert(next / 64, got);
      for (u32 undone = pages.first; undone < next; undone = (undone | 63) + 1) {
        free_set().insert(undone / 64, backed(undone, end));
      }
      return false;
    }
    for (u32 next = pages.first; next < end; next = (next | 63) + 1) {
      add_backed(0 - count_bits(decommitted_set().insert(next / 64, page_span(next, end))));
    }
    set_frontier(min_of(frontier(), pages.first));
    return true;
  }

 private:
  [[nodiscard]] LANEMALLOC_INLINE page_set<Platform> free_set() const {
    return {map_, free_page_set};
  }
  [[nodiscard]] LANEMALLOC_INLINE page_set<Platform> decommitted_set() const {
    return {map_, decommitted_page_set};
  }
  [[nodiscard]] LANEMALLOC_INLINE u64 backed(u32 first, u32 end) const {
    return page_span(first, end) & ~decommitted_set().members(first / 64);
  }

  LANEMALLOC_INLINE void set_frontier(u32 page) const {
    Platform::store(&map_.header()->frontier, page, order::relaxed);
    page_counts<Platform>(map_).set_hint_mark();
  }
  LANEMALLOC_INLINE void add_backed(u32 count) const {
    Platform::fetch_add(&map_.header()->backed_pages, count, order::relaxed);
  }

  // The length of the free run that ends at `end`, up to `enough`.
  [[nodiscard]] LANEMALLOC_INLINE u32 free_before(u32 end, u32 enough) const {
    u32 first = end;
    while (first != 0 && end - first < enough) {
      const u32 group = (first - 1) / 64;
      const u64 used = ~free_set().members(group) & low_bits(first - (group * 64));
      first = (group * 64) + (used == 0 ? 0 : highest_bit(used) + 1);
      if (used != 0) break;
    }
    return min_of(end - first, enough);
  }

  // The first decommitted page, or else the top. The caller knows that none is below `from`.
  [[nodiscard]] LANEMALLOC_INLINE u32 first_decommitted(u32 from) const {
    const u32 end = groups_for(top());
    LANEMALLOC_NO_UNROLL
    for (u32 group = from / 64; (group = decommitted_set().next_group(group, end)) != end;
         ++group) {
      if (const u64 bits = decommitted_set().members(group); bits != 0) {
        return (group * 64) + lowest_bit(bits);
      }
    }
    return top();
  }

  LANEMALLOC_INLINE void raise_top(const wave<Platform>& lanes, u32 old_top, const u32& end) const {
    metadata_clearing<Platform>::clear(map_, lanes, groups_for(old_top), groups_for(end));
    // Pairs with page_pool::top(). It rises before the pages become free, so no block is above it.
    if (lanes.leads()) Platform::store(&map_.header()->top, end, order::release);
    lanes.sync();
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
