// Slabs, and the credits that say how many of their blocks are spoken for.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/page_pool.hpp>
#include <lanemalloc/core/page_set.hpp>
#include <lanemalloc/core/page_state.hpp>
#include <lanemalloc/core/verdict.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A credit is the right to one block of a slab, without saying which.
struct slab_credits {
  u32 slab = 0;  // its first page
  u32 count = 0;
};

// A slab's state counts its live blocks plus the credits that are out, so a slab cannot vanish or
// change class under the holder of either. Whoever brings the count to zero frees the pages.
//
// Each class lists its slabs that are at least half free ("roomy"), and those with any free block
// ("open"). A listing is a hint, and may outlive its slab. What may not happen is the reverse, so a
// lane takes a slab off the lists only just before it takes all of its credits or frees it.
//
// All members are called by one lane on its own.
template <class Platform, class Source>
class slab_pool {
 public:
  LANEMALLOC_INLINE explicit slab_pool(heap_map map) : map_(map) {}

  // All the credits of one slab, or none. A nearly full slab is a poor return on the work, so those
  // are used only while the heap cannot grow.
  [[nodiscard]] LANEMALLOC_INLINE slab_credits take(size_class of) const {
    if (const slab_credits found = take_listed(of, roomy); found.count != 0) return found;
    if (const u32 slab = pages().take(of.slab_pages()); slab != no_page) return format(slab, of);
    const relief_state relief(Platform::load(&map_.header()->relief_state, order::relaxed));
    return relief.last().refuses(of.slab_pages()) ? take_listed(of, open) : slab_credits{};
  }

  // Takes back credits that were not used, or whose blocks have been freed. Needs a release fence
  // since the last use of those blocks.
  LANEMALLOC_INLINE void give_back(slab_credits credits) const {
    // Pairs with the acquires in retire() and take_listed().
    const page_state before(
        Platform::fetch_add(state(credits.slab), 0 - u64{credits.count}, order::fenced));
    const size_class of = before.block_class();
    const u32 left = before.taken() - credits.count;
    const bool was_full = before.taken() == before.capacity();
    if (left == 0) {
      retire(credits.slab, of, was_full);
      return;
    }
    const bool became_roomy =
        2 * left <= before.capacity() && 2 * before.taken() > before.capacity();
    const u32 last = became_roomy ? roomy : open;
    LANEMALLOC_NO_UNROLL
    for (u32 list = was_full ? open : roomy; list <= last; ++list) {
      listed(of, list).insert(credits.slab / 64, bit_at(credits.slab));
    }
  }

  [[nodiscard]] LANEMALLOC_INLINE bool may_have_free_block(size_class of) const {
    return !listed(of, open).is_empty();
  }

 private:
  static constexpr u32 open = open_slabs;
  static constexpr u32 roomy = roomy_slabs;

  [[nodiscard]] LANEMALLOC_INLINE page_pool<Platform, Source> pages() const {
    return page_pool<Platform, Source>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE u64* state(u32 page) const { return &map_.record(page)->state; }
  [[nodiscard]] LANEMALLOC_INLINE page_set<Platform> listed(size_class of, u32 list) const {
    return {map_, slab_set(of, list)};
  }

  // Whether the slab was on `list`.
  LANEMALLOC_INLINE bool unlist(u32 slab, size_class of, u32 list) const {
    return listed(of, list).remove(slab / 64, bit_at(slab)) != 0;
  }

  // Ends, because each turn takes a listing away or finds that another lane has.
  [[nodiscard]] LANEMALLOC_INLINE slab_credits take_listed(size_class of, u32 list) const {
    if (listed(of, list).is_empty()) return {};
    dice random(Platform::entropy());
    for (;;) {
      const u32 slab = listed(of, list).pick(random);
      if (slab == no_page) return {};
      if (!unlist(slab, of, list)) continue;
      unlist(slab, of, open + roomy - list);

      page_state seen(Platform::load(state(slab), order::relaxed));
      // At zero the slab is being retired.
      while (seen.is_slab_of(of) && seen.taken() != 0 && seen.taken() != seen.capacity()) {
        const u32 spare = seen.capacity() - seen.taken();
        const page_state found(Platform::compare_exchange(state(slab), seen.word(),
                                                          seen.word() + spare, order::acquire));
        if (found.word() == seen.word()) return {slab, spare};
        seen = found;
      }
    }
  }

  // The bitmap is clear already. Others learn of the slab through the release of an offer.
  [[nodiscard]] LANEMALLOC_INLINE slab_credits format(u32 slab, size_class of) const {
    LANEMALLOC_NO_UNROLL
    for (u32 page = 1; page < of.slab_pages(); ++page) {
      Platform::store(state(slab + page), page_state::slab_tail(page).word(), order::relaxed);
    }
    Platform::store(state(slab), page_state::full_slab(of).word(), order::relaxed);
    return {slab, of.capacity()};
  }

  LANEMALLOC_INLINE void retire(u32 slab, size_class of, bool was_full) const {
    // Collects the release of every free in this slab, to pass on with the pages.
    Platform::exchange(state(slab), page_state().word(), order::acquire);
    LANEMALLOC_NO_UNROLL
    for (u32 list = open; !was_full && list <= roomy; ++list) unlist(slab, of, list);
    pages().give_back(slab, of.slab_pages());
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
