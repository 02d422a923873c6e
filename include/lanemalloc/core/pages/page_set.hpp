// A set of pages that any number of lanes can change and search at once.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

constexpr u32 no_page = ~0U;
constexpr u32 try_again = no_page - 1;

// The bits of [first, end) in the group that `first` is in.
LANEMALLOC_INLINE constexpr u64 page_span(u32 first, u32 end) {
  return low_bits(end - first) << (first % 64);
}

LANEMALLOC_INLINE constexpr u64 pages_below(u32 end, u32 group) {
  return low_bits(end - min_of(end, group * 64));
}

// A four-level tree of 64-bit words. A leaf has a bit for each page of one group, and only the
// leaves define the set. A bit of a higher level is a "mark": the word below it may be non-zero. So
// a search takes the same few steps in a heap of any size.
//
// Invariant: when no operation is under way, every non-zero word is marked in its parent. A lane
// that sets a word's first bit then makes sure of the mark. A lane that clears a mark then re-reads
// the word with a no-op atomic update. Both updates are acq_rel on one word, so either the second
// lane sees the new bit and restores the mark, or the first sees that the mark is gone. A mark over
// an empty word is allowed, and pick() clears it.
//
// Whoever takes a page sees what was written before it was inserted.
template <class Platform>
class page_set {
 public:
  LANEMALLOC_INLINE page_set(heap_map map, u32 id) : map_(map), id_(id) {}

  [[nodiscard]] LANEMALLOC_INLINE u64 members(u32 group) const {
    return Platform::load(word(leaf, group), order::relaxed);
  }

  [[nodiscard]] LANEMALLOC_INLINE bool may_have_members() const {
    return Platform::load(word(root, 0), order::relaxed) != 0;
  }

  // Returns those of `pages` that were not members.
  LANEMALLOC_INLINE u64 insert(u32 group, u64 pages) const {
    const u64 old = Platform::fetch_or(word(leaf, group), pages, order::acq_rel);
    if (old == 0) mark(leaf, group);
    return pages & ~old;
  }

  // Returns those of `pages` that were members.
  LANEMALLOC_INLINE u64 remove(u32 group, u64 pages) const {
    const u64 old = pull(group, pages);
    if (old != 0 && (old & ~pages) == 0) unmark(leaf, group);
    return old & pages;
  }

  // pull() and put_back() return the group's old members, and do not update its mark. review() must
  // follow a put_back() into an empty group, and should follow a pull() that empties one.
  [[nodiscard]] LANEMALLOC_INLINE u64 pull(u32 group, u64 pages) const {
    return Platform::fetch_and(word(leaf, group), ~pages, order::acquire);
  }
  // For pages that the caller pulled and did not touch. Relaxed: only atomic updates have followed
  // their insertion, so the next lane to take them still pairs with its release.
  [[nodiscard]] LANEMALLOC_INLINE u64 put_back(u32 group, u64 pages) const {
    return Platform::fetch_or(word(leaf, group), pages, order::relaxed);
  }

  // Marks the group if it has members, and unmarks it if not.
  LANEMALLOC_INLINE void review(u32 group) const {
    if (Platform::fetch_or(word(leaf, group), u64{0}, order::acquire) == 0) {
      unmark(leaf, group);
    } else {
      mark(leaf, group);
    }
  }

  // For a group all of whose pages the caller has pulled. No other lane can insert into it until
  // the caller has passed those on, so nothing needs to be read again, or waited for.
  LANEMALLOC_INLINE void unmark_owned(u32 group) const {
    Platform::fetch_and(word(twig, group / 64), ~bit_at(group), order::relaxed);
  }

  // Removes pages that the caller will not use. It orders nothing, and leaves the group marked.
  LANEMALLOC_INLINE void forget(u32 group, u64 pages) const {
    Platform::fetch_and(word(leaf, group), ~pages, order::relaxed);
  }

  // A random member, so that contending lanes pick different ones. At each level it is among the
  // lowest `spread` bits. `no_page` if the set is empty, and `try_again` after clearing a stale
  // mark.
  [[nodiscard]] LANEMALLOC_INLINE u32 pick(u32 spread) const {
    rng random(Platform::entropy());
    u32 index = 0;
    LANEMALLOC_NO_UNROLL
    for (u32 level = root;; --level) {
      const u64 bits = descend_into(level, index);
      if (bits == 0) {
        if (level == root) return no_page;
        unmark(level, index);
        return try_again;
      }
      index = (index * 64) + select_bit(bits, random.below(min_of(count_bits(bits), spread)));
      if (level == leaf) return index;
    }
  }

  // The first group in [from, end) that may have members, or else `end`.
  [[nodiscard]] LANEMALLOC_INLINE u32 next_group(u32 from, u32 end) const {
    u32 level = twig;
    u32 child = from;
    for (;;) {
      if (child << (6 * (level - twig)) >= end) return end;
      const u64 bits = descend_into(level, child / 64) >> (child % 64);
      if (bits == 0) {
        if (level == root) return end;
        child = (child / 64) + 1;
        ++level;
      } else {
        child += lowest_bit(bits);
        if (level == twig) return min_of(child, end);
        child *= 64;
        --level;
      }
    }
  }

 private:
  static constexpr u32 leaf = 0;
  static constexpr u32 twig = 1;
  static constexpr u32 root = page_set_levels - 1;

  [[nodiscard]] LANEMALLOC_INLINE u64* word(u32 level, u32 index) const {
    return map_.set_word(id_, level, index);
  }

  // Pairs with mark(): the metadata that a mark leads to may have only just been initialised.
  [[nodiscard]] LANEMALLOC_INLINE u64 descend_into(u32 level, u32 index) const {
    return Platform::load(word(level, index), order::acquire);
  }

  // For a word that has just got its first bit.
  LANEMALLOC_INLINE void mark(u32 level, u32 index) const {
    LANEMALLOC_NO_UNROLL
    for (; level != root; ++level, index /= 64) {
      u64* const parent = word(level + 1, index / 64);
      if (has_bit(Platform::load(parent, order::relaxed), index) ||
          Platform::fetch_or(parent, bit_at(opaque(index)), order::acq_rel) != 0) {
        return;
      }
    }
  }

  // For a word that was seen empty.
  LANEMALLOC_INLINE void unmark(u32 level, u32 index) const {
    LANEMALLOC_NO_UNROLL
    for (; level != root; ++level, index /= 64) {
      const u64 others = ~bit_at(index);
      const u32 siblings = opaque(count_bits(
          Platform::fetch_and(word(level + 1, index / 64), others, order::relaxed) & others));
      if (Platform::fetch_or(word(level, index), u64{0}, order::acq_rel) != 0) break;
      if (siblings != 0) return;
    }
    mark(level, index);
  }

  heap_map map_;
  u32 id_;
};

// Whether a page below the top looks free or decommitted.
template <class Platform>
LANEMALLOC_INLINE bool is_idle_page(heap_map map, u32 page) {
  return ((page_set<Platform>(map, free_page_set).members(page / 64) |
           page_set<Platform>(map, decommitted_page_set).members(page / 64)) &
          bit_at(page)) != 0;
}

}  // namespace lanemalloc::detail
