// Searches for free pages, and so decides where slabs and runs lie.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/free_runs.hpp>
#include <lanemalloc/core/pages/page_budget.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>

namespace lanemalloc::detail {

// A search starts at random among the used pages, so that lanes avoid each other. But one slab in
// the middle of a hole makes it useless to a long run. So while there are long runs, everything
// takes the first place that fits, and a long run leaves a margin at the lowest hole, in which the
// next slabs gather. A heap that is over its budget takes the first place too. A slab or short run
// takes the tightest in a cramped heap, and while runs churn under a budget.
//
// All members are called by one lane on its own.
template <class Platform>
class placement {
 public:
  // Claims `count` pages below `top`, and returns the first or `no_page`. `used` is the count of
  // used pages without them. A slab or short run that `guesses` first tries where that points.
  [[nodiscard]] LANEMALLOC_OUTLINE static u32 take(heap_map map, u32 count, u32 used, u32 top,
                                                   bool guesses, bool was_refused) {
    placement search(map, count, top);
    force_to_stack(search, used, guesses);
    if (is_long_run(count)) {
      search.floor_ = was_refused ? 0 : search.past_margin();
    } else if (search.counts().is_cramped_at(used) ||
               page_budget<Platform>::has_run_churn(search.map_)) {
      search.tight_tries_ = most_tight_tries;
    } else {
      search.start_near(used, guesses);
    }
    return search.claim();
  }

  // Whether take() would find a place.
  [[nodiscard]] LANEMALLOC_OUTLINE static bool has_room(heap_map map, u32 count, u32 top,
                                                        bool was_refused) {
    placement search(map, count, top);
    force_to_stack(search);
    if (is_long_run(count) && !was_refused) search.floor_ = search.past_margin();
    return search.next() != no_page;
  }

 private:
  static constexpr u32 most_tight_tries = 4;
  // How many holes the first search for the tightest compares, and each one after a lost race.
  static constexpr u32 lowest_holes = 64;
  static constexpr u32 random_holes = 16;

  LANEMALLOC_INLINE placement(heap_map map, u32 count, u32 top)
      : map_(map), count_(count), top_(top) {}

  [[nodiscard]] LANEMALLOC_INLINE free_runs<Platform> runs() const {
    return free_runs<Platform>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE page_counts<Platform> counts() const {
    return page_counts<Platform>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 next() const {
    return runs().find(max_of(from_, floor_), count_, floor_, top_);
  }

  // Where a long run may begin. The margin is a sixteenth of the other pages plus 16 MiB, or less
  // while they are few.
  [[nodiscard]] LANEMALLOC_INLINE u32 past_margin() const {
    const u32 hole = runs().find(0, u32{max_slab_pages}, 0, top_);
    const u32 low = counts().low(counts().used());
    return hole == no_page ? 0 : hole + min_of(4 * low, (low / 16) + 256);
  }

  // A fifth of the pages below this are free, and staying among them keeps the heap compact.
  [[nodiscard]] LANEMALLOC_INLINE u32 compact_end(u32 used) const {
    return min_of(used + (used / 4), top_);
  }

  LANEMALLOC_INLINE void start_near(u32 used, bool guesses) {
    const u32 low = counts().low(used);
    if (guesses && low + count_ <= top_) first_ = low;
    if (low != used || used > page_budget<Platform>(map_).pages()) return;
    // Starts are a multiple of `count_` from the guess, so that runs of one length leave no gaps
    // between them.
    const u32 starts = compact_end(low) / count_;
    from_ = (low % count_) + (count_ * rng(Platform::entropy()).below(starts));
  }

  // Slabs come in a few lengths, so a hole often fits exactly. All lanes find the same one among
  // the lowest, so those that lose it compare short holes from a random page on. Returns whether
  // there is a new place to claim.
  [[nodiscard]] LANEMALLOC_INLINE bool choose_tightest() {
    const bool is_first = tight_tries_-- == most_tight_tries;
    u32 holes = is_first ? lowest_holes : random_holes;
    u32 shortest = is_first ? ~0U : count_ + longest_short_run;
    bool has_chosen = false;
    force_to_stack(holes, shortest, has_chosen);
    if (!is_first) {
      floor_ = runs().end_of(rng(Platform::entropy()).below(compact_end(counts().used())), top_);
    }
    LANEMALLOC_NO_UNROLL
    for (; holes != 0 && shortest != count_; --holes) {
      const u32 first = next();
      if (first == no_page) break;
      force_to_stack(first);
      floor_ = runs().end_of(first + count_, top_);
      if (floor_ - first >= shortest) continue;
      first_ = first;
      shortest = floor_ - first;
      has_chosen = true;
    }
    floor_ = 0;
    // Long runs need the highest pages to drain, so among them only the lowest holes will do.
    if (counts().in_long_runs() != 0) tight_tries_ = 0;
    return has_chosen;
  }

  // Terminates, because the loop repeats only when another lane has claimed a page meanwhile.
  [[nodiscard]] LANEMALLOC_INLINE u32 claim() {
    LANEMALLOC_NO_UNROLL
    while (first_ == no_page || !runs().claim(first_, count_)) {
      if (tight_tries_ != 0 && choose_tightest()) continue;
      // Another lane found the same place: back off to a wider random range each time.
      if (spread_ != 0) from_ = first_ + (count_ * rng(Platform::entropy()).below(spread_));
      spread_ = min_of(spread_ == 0 ? 4 : 4 * spread_, (top_ / count_) + 1);
      first_ = next();
      if (first_ == no_page) break;
    }
    return first_;
  }

  heap_map map_;
  u32 count_;
  u32 top_;
  u32 first_ = no_page;  // the next place to claim
  u32 from_ = 0;         // where to look after that
  u32 floor_ = 0;        // nothing below this is taken
  u32 spread_ = 0;
  u32 tight_tries_ = 0;  // searches for the tightest hole that are left
};

}  // namespace lanemalloc::detail
