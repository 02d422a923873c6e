// The page allocator: takes and returns runs of free pages of any length.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/division.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/pages/free_runs.hpp>
#include <lanemalloc/core/pages/page_budget.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
#include <lanemalloc/core/pages/placement.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// The result of a first, cheap attempt to take pages. They are already counted as used.
struct page_guess {
  static constexpr u32 untried = no_page - 1;

  u32 used;  // the count of used pages before this attempt
  u32 top;
  u32 first = untried;      // the first page that was taken, or `no_page` after a miss
  u32 to_review = no_page;  // the first page of a try that needs review(), or `no_page`

  [[nodiscard]] LANEMALLOC_INLINE bool is_tried() const { return first != untried; }
  [[nodiscard]] LANEMALLOC_INLINE bool is_taken() const { return first < untried; }
};

// A page belongs to whoever removes it from the free set. The count of used pages is only a guess
// at where to try: in a compact heap it is the first free page, so one atomic addition gives each
// of thousands of lanes a different page, and the heap fills from the bottom.
//
// Each used page above the count implies a hole below it. So after a miss a lane tries where a
// second counter points, which every free lowers to its own first page. When those holes run out it
// tries at random above the count, and only then does it search.
//
// Long runs are left out of that count and those tries: see core/pages/placement.hpp.
//
// All members are called by one lane on its own.
template <class Platform, class Source>
class page_pool {
 public:
  LANEMALLOC_INLINE explicit page_pool(heap_map map) : map_(map) {}

  [[nodiscard]] LANEMALLOC_INLINE page_counts<Platform> counts() const {
    return page_counts<Platform>(map_);
  }

  // Pairs with the release in backing::raise_top().
  [[nodiscard]] LANEMALLOC_INLINE u32 top() const {
    return Platform::load(&map_.header()->top, order::acquire);
  }

  // The first of `count` pages in a row, or `no_page`. A long run is counted only once it is found,
  // since a count that is far too high would spoil the guesses of other lanes.
  [[nodiscard]] LANEMALLOC_INLINE u32 take(u32 count, bool was_refused) const {
    if (is_long_run(count)) counts().note_long_request();
    const u32 used = is_long_run(count) ? no_page : count_for_guess(map_, count);
    const bool is_counted = used != no_page;
    return take(count, {is_counted ? used : counts().used(), top()}, was_refused, is_counted);
  }

  // Counts a slab's pages as used, and tries the likely places if `is_welcome(used, low, hints)`.
  // The caller must then call review(), and take() or uncount() unless it got the pages.
  //
  // Whole grids wait for this, so it is one short loop: code that seldom runs is fetched slowly.
  template <class Welcome>
  [[nodiscard]] LANEMALLOC_INLINE page_guess try_guess(u32 count, Welcome is_welcome) const {
    const opener_hints hints = counts().hints();
    const u32 high = hints.in_long_runs;
    const u32 used = counts().add_used(count);
    // The acquire comes last, so that all of these accesses are in flight together.
    const u32 end = top();
    u32 first = used - min_of(used, high);
    if (used + count > end || passes(hints.hint_mark, used, count) ||
        counts().is_cramped(used, high, hints.ceiling) || !is_welcome(used, first, hints)) {
      return {used, end};
    }

    const bool is_peak = opaque(u32{used + count > hints.peak}) != 0;
    const bool may_roam = opaque(u32{high == 0}) != 0;
    u32 tries_left = opaque(most_retries);
    LANEMALLOC_NO_UNROLL
    for (;; --tries_left) {
      const auto got = runs().claim_short(first, count);
      const u32 to_review = got.needs_review ? first : no_page;
      if (got.has_all) {
        if (is_peak) counts().raise_peak(opaque(used) + count);
        return {used, end, first, to_review};
      }
      // take() raises the peak only for an untried guess, so a new peak is passed on as untried.
      const page_guess miss{used, end, is_peak ? page_guess::untried : no_page, to_review};
      if (tries_left == 0 || got.needs_review || (first > used && !got.is_mostly_free)) return miss;
      const bool tries_hole = tries_left == most_retries || (first <= used && got.is_mostly_free);
      first = tries_hole ? counts().next_hole(count) : used;
      if (first >= used && !may_roam) return miss;
      if (first >= used) first = somewhere_above(used, count, end);
    }
  }

  LANEMALLOC_INLINE void review(u32 first, u32 count) const {
    if (first != no_page) runs().review(first, count);
  }

  // Unless the pages are counted as used already, `at` is untried.
  [[nodiscard]] LANEMALLOC_INLINE u32 take(u32 count, page_guess at, bool was_refused,
                                           bool is_counted = true) const {
    const page_pool pool = *this;
    force_to_stack(pool, count, at, is_counted);
    const u32 first = placement<Platform>::take(map_, count, at.used, at.top,
                                                is_counted && !at.is_tried(), was_refused);
    force_to_stack(first);
    if (first == no_page) {
      if (is_counted) pool.uncount(count);
      return no_page;
    }
    // Among long runs the count says little, so the next lanes that miss go on from here.
    if (!is_long_run(count) && pool.counts().in_long_runs() != 0) {
      pool.counts().set_hole(first + count);
    }
    if (!at.is_tried()) pool.note_use(is_counted ? at.used : pool.counts().add_used(count), count);
    return first;
  }

  LANEMALLOC_INLINE void uncount(u32 count) const { counts().subtract_used(count); }

  // Takes exactly these pages, if all are free.
  [[nodiscard]] LANEMALLOC_INLINE bool take_at(u32 first, u32 count) const {
    if (first + count > top() || !runs().looks_free(first, count) || !runs().claim(first, count)) {
      return false;
    }
    note_use(counts().add_used(count), count);
    return true;
  }

  LANEMALLOC_INLINE void give_back(u32 first, u32 count) const {
    runs().insert(first, first + count);
    counts().count_as_freed(count);
    if (!is_long_run(count)) counts().lower_hole(first);
    counts().note_free();
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_run(u32 count, bool was_refused) const {
    return placement<Platform>::has_room(map_, count, top(), was_refused);
  }

  [[nodiscard]] LANEMALLOC_INLINE static growth_advice advise(heap_map map) {
    return {page_budget<Platform>(map).most_ahead(),
            page_counts<Platform>(map).has_wanted_long_run()};
  }

 private:
  static constexpr u32 most_retries = 5;

  [[nodiscard]] LANEMALLOC_INLINE free_runs<Platform> runs() const {
    return free_runs<Platform>(map_);
  }

  // Counts a short run as used, and returns the old count. While runs churn, searches are long, and
  // their sum would pass for a need to grow. So then a run whose guess looks taken is not counted,
  // and the result is `no_page`.
  [[nodiscard]] LANEMALLOC_OUTLINE static u32 count_for_guess(heap_map map, u32 count) {
    const page_pool pool(map);
    const bool churns = page_budget<Platform>(map).used_in_run_churn() > pool.counts().backed() / 2;
    const u32 used = pool.counts().add_used(count);
    if (!churns) return used;
    force_to_stack(pool, count, used);
    const u32 first = pool.counts().low(used);
    if (first + count <= pool.top() && pool.runs().looks_free(first, count)) return used;
    pool.uncount(count);
    return no_page;
  }

  // A multiple of `count` pages above `used`, within the range that a search uses.
  LANEMALLOC_INLINE static u32 somewhere_above(u32 used, u32 count, u32 end) {
    const u32 room = min_of(min_of(opaque(used) / 4, opaque(end) - used), 1U << 20);
    return used + (count * rng(Platform::entropy()).below(small_quotient(room, opaque(count))));
  }

  LANEMALLOC_INLINE static bool passes(u32 mark, u32 used, u32 count) {
    return mark - used < count;
  }

  LANEMALLOC_INLINE void note_use(u32 used, u32 count) const {
    const u32 mark = counts().hint_mark();
    const u32 peak = counts().peak();
    const u32 now = min_of(used + count, Platform::load(&map_.header()->top, order::relaxed));
    if (now > peak) counts().raise_peak(now);
    if (passes(mark, used, count)) anticipate(map_, mark);
  }

  LANEMALLOC_OUTLINE static void anticipate(heap_map map, u32 mark) {
    if (!page_counts<Platform>(map).take_hint_mark(mark)) return;
    const u32 next = Platform::load(&map.header()->frontier, order::relaxed) + 1;
    Source(map.header()->source_state).anticipate(next, advise(map));
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
