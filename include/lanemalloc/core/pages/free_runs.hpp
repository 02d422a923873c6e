// The set of free pages, seen as runs: finding, claiming and returning pages in a row.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/page_set.hpp>

namespace lanemalloc::detail {

// A claim gets all of its pages or none. All members are called by one lane on its own.
template <class Platform>
class free_runs {
 public:
  struct short_claim {
    bool has_all;
    bool is_mostly_free;  // after a miss: whether the rest of that group is mostly free
    bool needs_review;    // it emptied a group, or put pages back into an empty one
  };

  LANEMALLOC_INLINE explicit free_runs(heap_map map) : set_(map, free_page_set) {}

  [[nodiscard]] LANEMALLOC_INLINE bool claim(u32 first, u32 count) const {
    u32 next = first;
    force_to_stack(*this, first, count, next);
    LANEMALLOC_NO_UNROLL
    for (; next < first + count; next = (next | 63) + 1) {
      const u64 old = set_.pull(next / 64, page_span(next, first + count));
      const u64 wanted = page_span(next, first + count);
      // Every 64th group is reviewed, for the sake of the marks above its own.
      if (all_of(old == wanted, ~wanted == 0, next / 64 % 64 != 63)) {
        set_.unmark_owned(next / 64);
      } else if (old == wanted) {
        set_.review(next / 64);
      }
      if ((wanted & ~old) == 0) continue;
      if (put_back(first, next, old & wanted)) review(first, next + 1 - first);
      return false;
    }
    return true;
  }

  // claim() for at most 64 pages. The caller must call review() if the result says so.
  [[nodiscard]] LANEMALLOC_INLINE short_claim claim_short(u32 first, u32 count) const {
    bool has_emptied = false;
    u32 next = first;
    LANEMALLOC_NO_UNROLL
    do {
      const u64 wanted = page_span(next, opaque(first) + count);
      const u64 old = set_.pull(next / 64, wanted);
      if ((wanted & ~old) != 0) {
        const bool is_mostly_free = 2 * count_bits(old >> (next % 64)) >= 63 - (next % 64);
        return {false, is_mostly_free, put_back(first, next, old & wanted)};
      }
      has_emptied = has_emptied || (old == wanted && next >= lazily_marked_pages);
      next = (next | 63) + 1;
    } while (next < opaque(first) + count);
    return {true, false, has_emptied};
  }

  LANEMALLOC_INLINE void review(u32 first, u32 count) const {
    const u32 last = (first + count - 1) / 64;
    LANEMALLOC_NO_UNROLL
    for (u32 group = first / 64; group <= last; ++group) set_.review(group);
  }

  LANEMALLOC_INLINE void insert(u32 first, u32 end) const {
    LANEMALLOC_NO_UNROLL
    for (; first < end; first = (first | 63) + 1) set_.insert(first / 64, page_span(first, end));
  }

  [[nodiscard]] LANEMALLOC_INLINE bool looks_free(u32 first, u32 count) const {
    return end_of(first, first + count) == first + count;
  }

  // The first run of `count` pages that looked free, searching from `from` and wrapping at `end`
  // to `floor`.
  [[nodiscard]] LANEMALLOC_INLINE u32 find(u32 from, const u32& count, const u32& floor,
                                           const u32& end) const {
    u32 carried = 0;  // free pages that end where this group begins
    for (u32 next = from;;) {
      if (next >= end) {
        if (from == floor) return no_page;
        from = next = floor;
        carried = 0;
        continue;
      }
      const u32 group = next / 64;
      const u64 bits = set_.members(group) & page_span(next, end);
      const u32 leading = ~bits == 0 ? 64 : lowest_bit(~bits);
      if (carried + leading >= count) return (group * 64) - carried;
      if (const u64 starts = count < 64 ? run_starts(bits, count) : 0; starts != 0) {
        return (group * 64) + lowest_bit(starts);
      }
      carried = leading == 64 ? carried + 64 : 63 - highest_bit(~bits);
      next = 64 * (bits == 0 ? set_.next_group(group + 1, groups_for(end)) : group + 1);
    }
  }

  // Where the pages that look free from `first` on end, up to `end`.
  [[nodiscard]] LANEMALLOC_INLINE u32 end_of(u32 first, u32 end) const {
    LANEMALLOC_NO_UNROLL
    for (; first < end; first = (first | 63) + 1) {
      const u64 used = page_span(first, end) & ~set_.members(first / 64);
      if (used != 0) return (first / 64 * 64) + lowest_bit(used);
    }
    return end;
  }

 private:
  // claim_short() leaves groups below this marked when it empties them. They are a small heap's
  // busiest, and skipping so few in a search is cheaper than unmarking and marking them each time.
  static constexpr u32 lazily_marked_pages = 16 * pages_per_group;

  // Undoes a claim that got every page from `first` up to the group of `next`, and only `some` of
  // that group. Returns whether review() is needed.
  [[nodiscard]] LANEMALLOC_INLINE bool put_back(u32 first, u32 next, u64 some) const {
    bool was_empty = false;
    LANEMALLOC_NO_UNROLL
    for (;;) {
      if (some != 0 && set_.put_back(next / 64, some) == 0) was_empty = true;
      if (next == first) return was_empty;
      next = opaque(max_of(first, next - min_of(next, 64U)));
      some = ~u64{0} << (next % 64);
    }
  }

  page_set<Platform> set_;
};

}  // namespace lanemalloc::detail
