// The page allocator: takes and returns runs of free pages of any length.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/division.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/cache_loan.hpp>
#include <lanemalloc/core/pages/free_runs.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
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
// All members are called by one lane on its own.
template <class Platform, class Source>
class page_pool {
 public:
  LANEMALLOC_INLINE explicit page_pool(heap_map map) : map_(map) {}

  // Pairs with the release in backing::raise_top().
  [[nodiscard]] LANEMALLOC_INLINE u32 top() const {
    return Platform::load(&map_.header()->top, order::acquire);
  }

  // An underestimate while lanes have counted pages that they will fail to get.
  [[nodiscard]] LANEMALLOC_INLINE u32 free_pages() const {
    const u64 used = Platform::load(&map_.header()->used_pages, order::relaxed);
    const u32 all = backed_pages();
    return used < all ? all - static_cast<u32>(used) : 0;
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_been_nearly_full() const {
    return Platform::load(&map_.header()->peak_pages, order::relaxed) > low_water(backed_pages());
  }

  // The first of `count` pages in a row, or `no_page`.
  [[nodiscard]] LANEMALLOC_INLINE u32 take(u32 count) const {
    return take(count, {count <= longest_guess ? add_used(count) : 0, top()});
  }

  // Counts a slab's pages as used, and tries the likely places if `is_welcome(backed, ceiling)`.
  // The caller must then call review(), and take() or uncount() unless it got the pages.
  //
  // Whole grids wait for this, so it is one short loop: code that seldom runs is fetched slowly.
  template <class Welcome>
  [[nodiscard]] LANEMALLOC_INLINE page_guess try_guess(u32 count, Welcome is_welcome) const {
    const u32 peak = Platform::load(&map_.header()->peak_pages, order::relaxed);
    const u32 backed = backed_pages();
    const u32 ceiling = Platform::load(&map_.header()->ceiling_pages, order::relaxed);
    const u32 used = add_used(count);
    // The acquire comes last, so that all of these accesses are in flight together.
    const u32 end = top();
    if (used + count > end || passes_low_water(used, count, backed) ||
        !is_welcome(backed, ceiling)) {
      return {used, end};
    }

    const bool is_peak = opaque(u32{used + count > peak}) != 0;
    u32 tries_left = opaque(most_retries);
    LANEMALLOC_NO_UNROLL
    for (u32 first = used;; --tries_left) {
      const auto got = runs().claim_short(first, count);
      const u32 to_review = got.needs_review ? first : no_page;
      if (got.has_all) {
        if (is_peak) raise_peak(opaque(used) + count);
        return {used, end, first, to_review};
      }
      if (tries_left == 0 || got.needs_review || (first > used && !got.is_mostly_free)) {
        // take() raises the peak only for an untried guess, so a new peak is passed on as untried.
        return {used, end, is_peak ? page_guess::untried : no_page, to_review};
      }
      const bool tries_hole = tries_left == most_retries || (first <= used && got.is_mostly_free);
      first = place_after_miss(tries_hole, used, count, end);
    }
  }

  LANEMALLOC_INLINE void review(u32 first, u32 count) const {
    if (first != no_page) runs().review(first, count);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 take(u32 count, page_guess at) const {
    const page_pool pool = *this;
    force_to_stack(pool, count, at);
    const u32 first = pool.search(count, at);
    if (first == no_page) {
      if (count <= longest_guess) pool.uncount(count);
    } else if (!at.is_tried()) {
      force_to_stack(first);
      pool.note_use(count <= longest_guess ? at.used : pool.add_used(count), count);
    }
    return first;
  }

  LANEMALLOC_INLINE void uncount(u32 count) const { subtract_used(count); }

  // Takes exactly these pages, if all are free.
  [[nodiscard]] LANEMALLOC_INLINE bool take_at(u32 first, u32 count) const {
    if (first + count > top() || !runs().looks_free(first, count) || !runs().claim(first, count)) {
      return false;
    }
    note_use(add_used(count), count);
    return true;
  }

  LANEMALLOC_INLINE void give_back(u32 first, u32 count) const {
    runs().insert(first, first + count);
    subtract_used(count);
    Platform::fetch_max(&map_.header()->hole_complement, ~first, order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_run(u32 count) const {
    return runs().find(0, count, top()) != no_page;
  }

 private:
  // A longer run is searched for first and counted afterwards. A wrong guess at one would hide many
  // pages from other lanes, and spoil their guesses, for a long time.
  static constexpr u32 longest_guess = 1024;
  static constexpr u32 most_retries = 5;

  [[nodiscard]] LANEMALLOC_INLINE free_runs<Platform> runs() const {
    return free_runs<Platform>(map_);
  }

  // The counters and figures here are statistics and hints: they order nothing.
  [[nodiscard]] LANEMALLOC_INLINE u32 add_used(u32 count) const {
    const u64 before = Platform::fetch_add(&map_.header()->used_pages, u64{count}, order::relaxed);
    return static_cast<u32>(min_of(before, u64{max_pages}));
  }
  LANEMALLOC_INLINE void subtract_used(u32 count) const {
    Platform::fetch_add(&map_.header()->used_pages, 0 - u64{count}, order::relaxed);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 next_hole(u32 count) const {
    return ~Platform::fetch_add(&map_.header()->hole_complement, 0 - count, order::relaxed);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 backed_pages() const {
    return Platform::load(&map_.header()->backed_pages, order::relaxed);
  }
  LANEMALLOC_INLINE void raise_peak(u32 pages) const {
    Platform::fetch_max(&map_.header()->peak_pages, pages, order::relaxed);
  }

  // The next hole if `tries_hole` and it lies below `used`; otherwise a random place above.
  [[nodiscard]] LANEMALLOC_INLINE u32 place_after_miss(bool tries_hole, u32 used, u32 count,
                                                       u32 end) const {
    u32 first = tries_hole ? next_hole(count) : used;
    if (first >= used) first = somewhere_above(used, count, end);
    return first;
  }

  // A multiple of `count` pages above `used`, within the range that search() uses.
  LANEMALLOC_INLINE static u32 somewhere_above(u32 used, u32 count, u32 end) {
    const u32 room = min_of(min_of(opaque(used) / 4, opaque(end) - used), 1U << 20);
    return used + (count * rng(Platform::entropy()).below(small_quotient(room, opaque(count))));
  }

  LANEMALLOC_INLINE static u32 low_water(u32 backed) { return backed - (backed / 16); }
  LANEMALLOC_INLINE static bool passes_low_water(u32 used, u32 count, u32 backed) {
    return low_water(backed) - used < count;
  }

  LANEMALLOC_INLINE void note_use(u32 used, u32 count) const {
    control& header = *map_.header();
    const u32 backed = backed_pages();
    const u32 peak = Platform::load(&header.peak_pages, order::relaxed);
    const u32 now = min_of(used + count, Platform::load(&header.top, order::relaxed));
    if (now > peak) raise_peak(now);
    // While pages are on loan to the slab cache, a shortage reclaims them, so do not map ahead.
    if (passes_low_water(used, count, backed) && !cache_loan<Platform>(map_).is_in_use()) {
      Source(header.source_state).anticipate(Platform::load(&header.frontier, order::relaxed) + 1);
    }
  }

  // Terminates, because the loop repeats only when another lane has claimed a page meanwhile.
  [[nodiscard]] LANEMALLOC_INLINE u32 search(const u32& count, const page_guess& at) const {
    const bool tries_guess = !at.is_tried() && count <= longest_guess && at.used + count <= at.top;
    u32 first = tries_guess ? at.used : no_page;
    u32 spread = 0;
    force_to_stack(first, spread);
    LANEMALLOC_NO_UNROLL
    while (first == no_page || !runs().claim(first, count)) {
      // A fifth of this range is free, enough for lanes to avoid each other, and staying within it
      // keeps the heap compact. Starts are a multiple of `count` from the guess, so that runs of
      // one length leave no gaps between them.
      u32 from = at.used % count;
      u32 starts = min_of(at.used + (at.used / 4), at.top) / count;
      if (spread != 0) {
        // Another lane found the same place: back off to a wider random range each time.
        from = first;
        starts = min_of(spread, at.top / count);
      }
      spread = 4 * (spread == 0 ? 1 : starts);
      first = runs().find(from + (count * rng(Platform::entropy()).below(starts)), count, at.top);
      if (first == no_page) break;
    }
    return first;
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
