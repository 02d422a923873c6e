// Ends a shortage: one wave grows the heap or reclaims idle memory, for all that are waiting.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/growth_result.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/pages/backing.hpp>
#include <lanemalloc/core/pages/metadata_clearing.hpp>
#include <lanemalloc/core/pages/page_budget.hpp>
#include <lanemalloc/core/pages/page_pool.hpp>
#include <lanemalloc/core/pages/remapping.hpp>
#include <lanemalloc/core/pages/waiting_demand.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// That work is a growth pass, made under the growth lock. Waves that have memory never come here.
// The lock's holder finishes its pass before it returns, so nobody waits for an unscheduled wave.
template <class Platform, class Source, class Reclaim>
class heap_growth {
 public:
  LANEMALLOC_INLINE explicit heap_growth(heap_map map) : map_(map) {}

  // Makes a growth pass, or waits for the one under way. All lanes pass the same arguments: the
  // shortest run that would help, the wave's total need, and whether to grow despite apparent room.
  [[nodiscard]] LANEMALLOC_INLINE growth_result obtain(wave<Platform> lanes, u32 run, u64 bytes,
                                                       bool insist) const {
    force_to_stack(*this, lanes, run, bytes, insist);
    growth_state seen = lock_or_await(lanes, bytes);
    const bool holds_lock = !seen.is_locked();
    u32 old_top = 0;
    u32 old_backed = 0;
    u32 demand = 0;
    force_to_stack(seen, holds_lock, old_top, old_backed, demand);
    if (holds_lock) {
      old_top = backing<Platform>(map_).top();
      old_backed = pages().counts().backed();
      demand = lanes.from_leader(lanes.leads() ? demand_of(seen).gather() : 0);
      growth_result outcome = pass(lanes, run, demand, insist);
      force_to_stack(outcome);
      outcome.refused_pages = remap(lanes, run, outcome.refused_pages);
      seen = seen.after(outcome);
    }
    const bool has_grown = lanes.any(holds_lock && pages().counts().backed() > old_backed);
    lanes.sync();
    if (lanes.leads() && holds_lock) unlock(seen);
    // After the unlock, so that only this wave waits for it.
    if (has_grown) {
      page_budget<Platform>::review(map_, lanes, old_top, old_backed, max_of(demand, run));
    }
    return {seen.last().refused_pages, seen.last().reclaimed, holds_lock ? run : 0};
  }

  // Runs `work` under the growth lock, as a pass that refuses nothing. False if it never got it.
  template <class Work>
  [[nodiscard]] LANEMALLOC_INLINE bool exclusively(wave<Platform> lanes, Work work) const {
    growth_state seen = lock_or_await(lanes, 0);
    for (u32 tries = 1; seen.is_locked(); ++tries) {
      const bool has_given_up = seen.passes() == no_pass;
      if (has_given_up || tries == most_tries) return false;
      seen = lock_or_await(lanes, 0);
    }
    work();
    lanes.sync();
    if (lanes.leads()) unlock(seen.after({}));
    return true;
  }

 private:
  struct growth {
    extent pages;       // to adopt; may be empty
    u32 refused_pages;  // the length from which runs are refused, or 0
  };

  // Pages are adopted in steps, so that a huge reserve does not stall the first request.
  static constexpr u32 least_adoption = 512;
  static constexpr u32 most_tries = 4096;
  // The pass count that await() returns on a timeout. A real count of zero here is harmless.
  static constexpr u32 no_pass = 0;

  [[nodiscard]] LANEMALLOC_INLINE u64* state() const { return &map_.header()->growth_state; }
  [[nodiscard]] LANEMALLOC_INLINE Source source() const {
    return Source(map_.header()->source_state);
  }
  [[nodiscard]] LANEMALLOC_INLINE page_pool<Platform, Source> pages() const {
    return page_pool<Platform, Source>(map_);
  }
  [[nodiscard]] LANEMALLOC_INLINE waiting_demand<Platform> demand_of(growth_state pass) const {
    return {map_, pass};
  }

  // Takes the lock and returns the old, unlocked state. If another wave holds it, waits for that
  // growth pass and returns its final state with the locked bit set. Either way, `bytes` are added
  // to that pass's demand.
  [[nodiscard]] LANEMALLOC_INLINE growth_state lock_or_await(wave<Platform> lanes,
                                                             const u64& bytes) const {
    u64 word = 0;
    if (lanes.leads()) {
      // Pairs with the release in unlock().
      word = Platform::fetch_or(state(), growth_state::locked, order::acquire);
      demand_of(growth_state(word)).add(bytes);
      if (growth_state(word).is_locked()) word = await(growth_state(word)) | growth_state::locked;
    }
    const growth_state seen(lanes.from_leader(word));
    lanes.sync();
    return seen;
  }

  LANEMALLOC_INLINE void unlock(growth_state next) const {
    demand_of(next).clear();
    Platform::store(state(), next.word(), order::release);
  }

  // Waits for a growth pass to end, and returns the new state. Time spent waiting for the source is
  // unbounded. After 5 s of anything else the holder is presumed lost: that is a refusal.
  [[nodiscard]] LANEMALLOC_INLINE u64 await(growth_state during) const {
    LANEMALLOC_NO_UNROLL
    for (u32 periods = 0; periods < 10; periods = source().owes_answer() ? 0 : periods + 1) {
      for (backoff<Platform> wait(2 * long_wait_ns, 16'000); wait.pause();) {
        if (growth_state(Platform::load(state(), order::relaxed)).passes() != during.passes()) {
          return Platform::load(state(), order::acquire);
        }
        metadata_clearing<Platform>::help(map_);
      }
    }
    return growth_state(no_pass, {1, false}).word();
  }

  // Whether the source has already mapped more, in answer to the hint of a nearly full heap.
  [[nodiscard]] LANEMALLOC_INLINE bool is_mapped_ahead(const wave<Platform>& lanes,
                                                       const u32& run) const {
    bool has_answered = false;
    if (lanes.leads() && pages().counts().has_been_nearly_full()) {
      const u32 end = end_of_new_run(map_, run);
      has_answered = source().has_mapped(end);
    }
    return lanes.any(has_answered);
  }

  [[nodiscard]] LANEMALLOC_INLINE growth_result pass(const wave<Platform>& lanes, const u32& run,
                                                     const u32& demand, const bool& insist) const {
    growth_result outcome;
    bool has_reclaimed = false;
    force_to_stack(outcome, has_reclaimed);
    // Reclaim before growing if idle slabs may be all that splits the free pages. Otherwise reclaim
    // only after growth is refused.
    LANEMALLOC_NO_UNROLL
    for (;; has_reclaimed = true) {
      const u32 spare = lanes.from_leader(lanes.leads() ? pages().counts().free() : 0);
      const bool sees_run = lanes.leads() && pages().has_run(run, false);
      const bool has_run = lanes.any(sees_run);
      force_to_stack(spare, has_run);
      // Lanes collide in a heap that has only just enough, so pages mapped ahead are adopted now.
      if (has_run && spare >= demand && !insist && !is_mapped_ahead(lanes, run)) return outcome;
      if (has_reclaimed || has_run || spare < run) {
        outcome.refused_pages = grow(lanes, run, demand - min_of(demand, spare));
        if (outcome.refused_pages == 0 || has_reclaimed) return outcome;
      }
      outcome.reclaimed = Reclaim::reclaim(map_, lanes);
      if (outcome.refused_pages != 0) return outcome;
    }
  }

  // Returns 0, or the length from which runs are refused.
  [[nodiscard]] LANEMALLOC_INLINE u32 grow(const wave<Platform>& lanes, u32 run,
                                           u32 shortfall) const {
    growth got{};
    if (lanes.leads()) got = ask_source(map_, run, shortfall);
    return adopt(lanes, got);
  }

  // Tries again for a run that growth has been refused for. Returns as grow() does.
  [[nodiscard]] LANEMALLOC_INLINE u32 remap(const wave<Platform>& lanes, const u32& run,
                                            const u32& refused_pages) const {
    growth got{{}, refused_pages};
    // A single page needs no place in particular.
    bool is_needed = all_of(lanes.leads(), refused_pages != 0, run > 1);
    if (is_needed) is_needed = !pages().has_run(run, true);
    if (is_needed) {
      const u32 end = end_of_new_run(map_, run);
      got.pages = remapping<Platform, Source>::map_at(map_, {end - run, end});
      // If it has failed, it may yet work for a shorter run.
      const u32 longest = max_of(refused_pages, pages().counts().free() + 1);
      got.refused_pages = got.pages.end != 0 ? 0 : min_of(run, longest);
    }
    return adopt(lanes, got);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 adopt(const wave<Platform>& lanes, growth of_leader) const {
    const u32 refused_pages = lanes.from_leader(of_leader.refused_pages);
    const extent gained{lanes.from_leader(of_leader.pages.first),
                        lanes.from_leader(of_leader.pages.end)};
    force_to_stack(refused_pages);
    if (gained.first < gained.end) backing<Platform>::adopt(map_, lanes, gained);
    return refused_pages;
  }

  [[nodiscard]] LANEMALLOC_INLINE static growth ask_source(const heap_map& map, u32 run,
                                                           u32 shortfall) {
    const backing<Platform> memory(map);
    force_to_stack(memory, run, shortfall);
    const u32 least = end_of_new_run(map, run);
    const u32 wanted = max_of(least, memory.frontier() + shortfall);
    force_to_stack(least, wanted);
    const growth_reply got = request(map, least, wanted);
    // Pages that are too few for this run are adopted too: slow_path::last_resort() may use them.
    const u32 frontier = memory.frontier();
    const u32 end =
        min_of(got.mapped_pages, max_of(wanted, frontier + max_of(frontier, least_adoption)));
    const u32 refused_pages = got.is_final && end <= frontier ? 1 : run;
    // A hint, which orders nothing. A source that falls short of its ceiling has no more for now.
    const u32 reach =
        end < least && least <= got.ceiling_pages ? got.mapped_pages + run : got.ceiling_pages;
    const u32 backed = Platform::load(&map.header()->backed_pages, order::relaxed);
    Platform::store(&map.header()->ceiling_pages, max_of(backed, reach), order::relaxed);
    return {{frontier, end}, end < least ? refused_pages : 0};
  }

  [[nodiscard]] LANEMALLOC_OUTLINE static u32 end_of_new_run(heap_map map, u32 run) {
    return backing<Platform>(map).end_of_new_run(run);
  }
  [[nodiscard]] LANEMALLOC_OUTLINE static growth_reply request(heap_map map, u32 least,
                                                               u32 wanted) {
    return heap_growth(map).source().request(least, wanted,
                                             page_pool<Platform, Source>::advise(map));
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
