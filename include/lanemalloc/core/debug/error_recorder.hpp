// Works out what is wrong with a free, counts it, and describes the first few to the host.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/division.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/debug/site_recorder.hpp>
#include <lanemalloc/core/layout/block_place.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// It only reads metadata, which other lanes may be changing: at worst a message is wrong. All
// members are called by one lane on its own, and only reject() may wait.
template <class Platform, class Source>
class error_recorder {
 public:
  LANEMALLOC_INLINE explicit error_recorder(heap_map map) : map_(map) {}

  // Records a heap error of the calling thread.
  LANEMALLOC_OUTLINE static void note(heap_map map, const heap_error& problem) {
    error_recorder(map).note(problem, [] { return Platform::identity(); });
  }

  // Records a request that no heap could meet, such as a bad alignment. The caller returns null.
  LANEMALLOC_OUTLINE static void reject(heap_map map, heap_error_kind kind, u64 bytes,
                                        u64 argument) {
    force_to_stack(map);
    error_recorder(map).note({kind, 0, bytes, argument}, [] { return Platform::identity(); });
    Source(map.header()->source_state).after_failure(false);
  }

  // `identify()` gives the thread to blame. The counts order nothing.
  template <class Identify>
  LANEMALLOC_INLINE void note(const heap_error& problem, Identify identify) const {
    control& header = *map_.header();
    u64* total = &header.invalid_requests;
    if (problem.kind <= heap_error_kind::write_after_free) total = &header.damaged_blocks;
    if (problem.kind <= heap_error_kind::stray_free) total = &header.invalid_frees;
    Platform::fetch_add(total, u64{1}, order::relaxed);
    const u64 ordinal =
        Platform::fetch_add(&header.errors[static_cast<u32>(problem.kind)], u64{1}, order::relaxed);
    if (ordinal < described_per_kind) {
      heap_error whole = problem;
      if (problem.kind <= heap_error_kind::write_after_free && problem.block_bytes != 0) {
        whole.caller =
            site_recorder<Platform>::caller_of(map_, reinterpret_cast<void*>(problem.block));
      }
      Source(header.source_state).describe(whole, static_cast<u32>(ordinal), identify());
    }
  }

  // Classifies the free of an address at which no live block starts.
  [[nodiscard]] LANEMALLOC_INLINE heap_error diagnose(const void* freed) const {
    const auto address = reinterpret_cast<u64>(freed);
    const u64 offset = map_.offset_of(freed);
    // Pairs with the release in backing::raise_top().
    if (offset / page_bytes >= Platform::load(&map_.header()->top, order::acquire)) {
      return {heap_error_kind::foreign_free, address, 0, 0};
    }
    const auto page = static_cast<u32>(offset / page_bytes);
    const u32 first = owner_of(page);
    if (first == far_below) return {heap_error_kind::interior_free, address, 0, 0};
    const heap_error stray{heap_error_kind::stray_free, address, 0, 0};
    if (first == no_page) return stray;

    const page_state state = state_of(first);
    u64 within = offset - (u64{first} * page_bytes);
    u64 bytes = u64{state.run_pages()} * page_bytes;
    if (state.is_or_was(page_kind::slab)) {
      bytes = state.block_bytes();
      const u32 index = small_quotient(static_cast<u32>(within), state.block_bytes());
      if (index >= state.capacity()) return stray;
      within -= index * bytes;
    }
    if (within == 0) return {heap_error_kind::double_free, address, bytes, 0};
    const bool is_live = held_bytes<Platform>(map_, map_.page(0) + (offset - within)) != 0;
    return is_live ? heap_error{heap_error_kind::interior_free, address - within, bytes, within}
                   : stray;
  }

 private:
  static constexpr u32 far_below = no_page - 1;

  [[nodiscard]] LANEMALLOC_INLINE page_state state_of(u32 page) const {
    return page_state(Platform::load(&map_.record(page)->state, order::relaxed));
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_described_interior_frees() const {
    const u64* const count =
        &map_.header()->errors[static_cast<u32>(heap_error_kind::interior_free)];
    return Platform::load(count, order::relaxed) >= described_per_kind;
  }

  // The first page of the slab or run that `page` is in, or else was last in. Walking back through
  // a long run is slow, so this returns `far_below` once no more such errors will be described.
  [[nodiscard]] LANEMALLOC_INLINE u32 owner_of(u32 page) const {
    const bool is_idle = is_idle_page<Platform>(map_, page);
    u32 former = no_page;
    LANEMALLOC_NO_UNROLL
    for (u32 distance = 0; distance <= page && (!is_idle || distance < max_slab_pages);
         ++distance) {
      if (distance == max_slab_pages && has_described_interior_frees()) return far_below;
      const page_state state = state_of(page - distance);
      const bool covers = distance < state.pages();
      if (covers && former == no_page) former = page - distance;
      if (state.kind() == page_kind::slab || state.kind() == page_kind::run) {
        return covers ? page - distance : former;
      }
    }
    return former;
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
