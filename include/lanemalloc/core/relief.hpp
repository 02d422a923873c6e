// What waves do when the heap is short: one of them grows it or reclaims idle memory, for all.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/page_pool.hpp>
#include <lanemalloc/core/page_source.hpp>
#include <lanemalloc/core/verdict.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// Only waves that found no memory come here; all others go on allocating and freeing meanwhile. The
// wave that gets the lock makes a whole pass before it returns, so nobody waits for one that has
// yet to be scheduled.
template <class Platform, class Source, class Dealer>
class relief {
 public:
  LANEMALLOC_INLINE explicit relief(heap_map map) : map_(map) {}

  // Makes a pass, or waits for the one under way. The arguments are the same in every lane: the
  // shortest run that would help the wave, what it wants in all, and whether to grow even if there
  // seems to be room.
  [[nodiscard]] LANEMALLOC_INLINE verdict obtain(wave<Platform> lanes, u32 run, u64 bytes,
                                                 bool insist) const {
    u64 word = 0;
    if (lanes.leads()) {
      add_waiting(bytes);
      // Pairs with the release below.
      word = Platform::fetch_or(state(), relief_state::locked, order::acquire);
      if (relief_state(word).is_locked()) word = await(relief_state(word)) | relief_state::locked;
    }
    relief_state seen(lanes.from_leader(word));
    const bool holds_lock = !seen.is_locked();
    lanes.sync();
    if (holds_lock) seen = seen.after(pass(lanes, run, insist));
    lanes.sync();
    if (lanes.leads()) {
      add_waiting(0 - bytes);
      if (holds_lock) Platform::store(state(), seen.word(), order::release);
    }
    return seen.last();
  }

 private:
  // Pages are adopted in steps, so that a huge reserve does not stall the first request.
  static constexpr u32 least_adoption = 512;

  [[nodiscard]] LANEMALLOC_INLINE u64* state() const { return &map_.header()->relief_state; }
  [[nodiscard]] LANEMALLOC_INLINE Source source() const {
    return Source(map_.header()->source_state);
  }
  [[nodiscard]] LANEMALLOC_INLINE page_pool<Platform, Source> pages() const {
    return page_pool<Platform, Source>(map_);
  }

  // An estimate: it orders nothing.
  LANEMALLOC_INLINE u64 add_waiting(u64 bytes) const {
    return Platform::fetch_add(&map_.header()->waiting_bytes, bytes, order::relaxed);
  }

  // The state once this pass is over. One that outlasts the source's own bound counts as a refusal.
  [[nodiscard]] LANEMALLOC_INLINE u64 await(relief_state during) const {
    backoff<Platform> wait((2 * source().patience_ns()) + 1'000'000'000, 16'000);
    while (wait.pause()) {
      if (relief_state(Platform::load(state(), order::relaxed)).passes() != during.passes()) {
        return Platform::load(state(), order::acquire);
      }
    }
    return during.after({1, false}).word();
  }

  // The first wave to run short is ahead of the crowd. Letting it gather makes one growth of many.
  [[nodiscard]] LANEMALLOC_INLINE u32 gather_demand() const {
    u64 bytes = add_waiting(0);
    LANEMALLOC_NO_UNROLL
    for (u32 polls = 0; polls < 16; ++polls) {
      Platform::pause(3000);
      const u64 before = bytes;
      bytes = add_waiting(0);
      if (bytes <= before) break;
    }
    return static_cast<u32>(lesser(pages_for(bytes), u64{max_pages}));
  }

  [[nodiscard]] LANEMALLOC_INLINE verdict pass(wave<Platform> lanes, u32 run, bool insist) const {
    const u32 demand = lanes.from_leader(lanes.leads() ? gather_demand() : 0);
    verdict outcome;
    bool refused = false;
    // Reclaiming comes before growth if idle slabs may be all that splits the free pages, and
    // otherwise after a refusal.
    LANEMALLOC_NO_UNROLL
    for (bool has_reclaimed = false;; has_reclaimed = true) {
      if (refused) return outcome;
      const u32 spare = lanes.from_leader(lanes.leads() ? pages().free_pages() : 0);
      const bool has_run = lanes.any(lanes.leads() && pages().has_run(run));
      if (has_run && spare >= demand && !insist) return outcome;
      if (has_run || spare < run || has_reclaimed) {
        outcome.refused_pages = grow(lanes, run, demand > spare ? demand - spare : 0);
        refused = outcome.refused_pages != 0;
        if (!refused || has_reclaimed) return outcome;
      }
      outcome.reclaimed = Dealer(map_).reclaim(lanes);
    }
  }

  // Returns 0, or the length from which runs are refused.
  [[nodiscard]] LANEMALLOC_INLINE u32 grow(wave<Platform> lanes, u32 run, u32 shortfall) const {
    const u32 top = pages().top();
    u32 new_top = top;
    u32 refused_pages = 0;
    if (lanes.leads()) {
      const u32 least = top + run - pages().free_tail(run - 1);
      const u32 wanted = greater(least, top + shortfall);
      const supply got = source().request(least, wanted);
      // Pages that fall short of this run are adopted too: they may serve its last resort.
      new_top = lesser(got.mapped_pages, greater(wanted, top + greater(top, least_adoption)));
      if (new_top < least) refused_pages = got.is_final && new_top == top ? 1 : run;
    }
    new_top = lanes.from_leader(new_top);
    if (new_top != top) pages().adopt(lanes, top, new_top);
    return lanes.from_leader(refused_pages);
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
