// The page pool's counters. They are statistics and hints, and order nothing.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

LANEMALLOC_INLINE constexpr bool is_long_run(u32 pages) { return pages > longest_short_run; }

// From here on a heap is nearly full.
LANEMALLOC_INLINE constexpr u32 low_water(u32 backed) { return backed - (backed / 16); }

// What every opener reads of the counters that seldom change. All but the ceiling may be stale.
struct opener_hints {
  u32 peak;
  u32 hint_mark;
  u32 ceiling;
  u32 in_long_runs;
  bool has_long_churn;
};

template <class Platform>
class page_counts {
 public:
  LANEMALLOC_INLINE explicit page_counts(heap_map map) : map_(map) {}

  // An overestimate while lanes have counted pages that they will fail to get.
  [[nodiscard]] LANEMALLOC_INLINE u32 used() const { return capped(read(header().page_totals)); }
  [[nodiscard]] LANEMALLOC_INLINE u32 freed() const {
    return static_cast<u32>(read(header().page_totals) >> 32);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 in_long_runs() const { return read(header().long_pages); }
  [[nodiscard]] LANEMALLOC_INLINE u32 backed() const { return read(header().backed_pages); }
  [[nodiscard]] LANEMALLOC_INLINE u32 ceiling() const { return read(header().ceiling_pages); }
  [[nodiscard]] LANEMALLOC_INLINE u32 peak() const { return read(header().peak_pages); }

  // These words share a cache line, which would be the bottleneck if each load went to it.
  [[nodiscard]] LANEMALLOC_INLINE opener_hints hints() const {
    return {Platform::peek(&header().peak_pages), hint_mark(), ceiling(),
            Platform::peek(&header().long_pages),
            Platform::peek(&header().long_requests) >= many_long_requests};
  }

  // The lane that takes the count of used pages past this mark asks for growth ahead of need. That
  // is slow, so it is done once for each size of the heap.
  [[nodiscard]] LANEMALLOC_INLINE u32 hint_mark() const {
    return Platform::peek(&header().hint_mark);
  }
  LANEMALLOC_INLINE void set_hint_mark() const {
    Platform::store(&header().hint_mark, low_water(backed()), order::relaxed);
  }
  [[nodiscard]] LANEMALLOC_INLINE bool take_hint_mark(u32 seen) const {
    return Platform::compare_exchange(&header().hint_mark, seen, ~0U, order::relaxed) == seen;
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 free() const {
    const u32 all = backed();
    return all - min_of(all, used());
  }
  // Those of `all` used pages that are in slabs and short runs.
  [[nodiscard]] LANEMALLOC_INLINE u32 low(u32 all) const {
    return all - min_of(all, in_long_runs());
  }
  // Those that are in slabs. It may be stale.
  [[nodiscard]] LANEMALLOC_INLINE u32 in_slabs(u32 all) const {
    return all - min_of(all, Platform::peek(&header().run_pages));
  }
  // Whether free pages may soon be hard to find, so that tight packing is worth its time. A heap
  // that has only been filled since it was half empty is compact without that.
  [[nodiscard]] LANEMALLOC_INLINE bool is_cramped(u32 all, u32 high, u32 most) const {
    return all > cramped_above(most) && (high != 0 || read(header().used_at_free) > most / 2);
  }
  [[nodiscard]] LANEMALLOC_INLINE bool is_cramped_at(u32 all) const {
    return is_cramped(all, in_long_runs(), ceiling());
  }
  // A card that refuses to grow the heap lowers the ceiling too.
  [[nodiscard]] LANEMALLOC_INLINE bool is_mostly_unmapped() const {
    return Platform::peek(&header().backed_pages) < Platform::peek(&header().ceiling_pages) / 4;
  }
  [[nodiscard]] LANEMALLOC_INLINE bool has_been_nearly_full() const {
    return peak() > low_water(backed());
  }
  [[nodiscard]] LANEMALLOC_INLINE bool has_wanted_long_run() const {
    return read(header().long_requests) != 0;
  }
  // Whether long runs come and go, and are not just a program's few tables.
  [[nodiscard]] LANEMALLOC_INLINE bool has_long_churn() const {
    return read(header().long_requests) >= many_long_requests;
  }

  // Whether frees have made as much room as a step of growth would, since freed() was `earlier`.
  [[nodiscard]] LANEMALLOC_INLINE bool has_turned_over(u32 earlier) const {
    return freed() - earlier >= max_of(backed() / 8, least_turnover);
  }

  // Returns the old count.
  [[nodiscard]] LANEMALLOC_INLINE u32 add_used(u32 count) const {
    return capped(Platform::fetch_add(&header().page_totals, u64{count}, order::relaxed));
  }
  LANEMALLOC_INLINE void subtract_used(u32 count) const {
    Platform::fetch_add(&header().page_totals, 0 - u64{count}, order::relaxed);
  }
  // The same, for pages that were really in use.
  LANEMALLOC_INLINE void count_as_freed(u32 count) const {
    Platform::fetch_add(&header().page_totals, (u64{count} << 32) - count, order::relaxed);
  }
  // Pages have been freed, or a full slab has got a free block. A heap that is too small yet to be
  // cramped is spared the time.
  LANEMALLOC_INLINE void note_free() const {
    const u32 most = Platform::peek(&header().ceiling_pages);
    if (Platform::peek(&header().backed_pages) <= cramped_above(most)) return;
    Platform::store(&header().used_at_free, used(), order::relaxed);
  }
  LANEMALLOC_INLINE void raise_peak(u32 pages) const {
    Platform::fetch_max(&header().peak_pages, pages, order::relaxed);
  }
  LANEMALLOC_INLINE void note_long_request() const {
    if (!has_long_churn()) Platform::fetch_add(&header().long_requests, 1U, order::relaxed);
  }
  // A run has changed its length, which is zero before it is taken and after it is freed.
  LANEMALLOC_OUTLINE static void note_run(heap_map map, u32 before, u32 after) {
    const u32 change = (is_long_run(after) ? after : 0) - (is_long_run(before) ? before : 0);
    Platform::fetch_add(&map.header()->run_pages, after - before, order::relaxed);
    if (change != 0) Platform::fetch_add(&map.header()->long_pages, change, order::relaxed);
  }

  // The hole pointer is the next place to try after a miss.
  [[nodiscard]] LANEMALLOC_INLINE u32 next_hole(u32 count) const {
    return ~Platform::fetch_add(&header().hole_complement, 0 - count, order::relaxed);
  }
  LANEMALLOC_INLINE void lower_hole(u32 page) const {
    Platform::fetch_max(&header().hole_complement, ~page, order::relaxed);
  }
  LANEMALLOC_INLINE void set_hole(u32 page) const {
    Platform::store(&header().hole_complement, ~page, order::relaxed);
  }

 private:
  static constexpr u32 many_long_requests = 16;
  static constexpr u32 least_turnover = (32U << 20) / page_bytes;

  [[nodiscard]] LANEMALLOC_INLINE control& header() const { return *map_.header(); }
  template <class T>
  LANEMALLOC_INLINE static T read(const T& word) {
    return Platform::load(&word, order::relaxed);
  }
  LANEMALLOC_INLINE static u32 cramped_above(u32 most) { return most / 8 * 5; }
  LANEMALLOC_INLINE static u32 capped(u64 totals) {
    return min_of(used_pages_in(totals), max_pages);
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
