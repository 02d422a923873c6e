// Operations on a whole heap that the host has the device run: trim and reset.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/deallocator.hpp>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/debug/site_recorder.hpp>
#include <lanemalloc/core/heap_growth.hpp>
#include <lanemalloc/core/layout/bulk.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/pages/backing.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
#include <lanemalloc/core/pages/unadopted_pages.hpp>
#include <lanemalloc/core/slabs/idle_reclaim.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform, class Source, u32 RingSlots = ring_slots_per_class>
class maintenance {
 public:
  LANEMALLOC_INLINE explicit maintenance(heap_map map) : map_(map) {}

  // Returns to the page source each of `pieces` that holds no live block. Other waves may run.
  //
  // The growth lock stops a growth pass from adopting pages that are decommitted but that the
  // source still reports as mapped. It is retaken for each piece, so that growth waits for only
  // one.
  LANEMALLOC_INLINE void trim(wave<Platform> lanes, const extent* pieces, u32 count,
                              bool keeps_quarantine = false) const {
    using reclaimer = idle_reclaim<Platform, Source, RingSlots>;
    if (map_.is_checked() && !keeps_quarantine) {
      (void)deallocator<Platform, Source, RingSlots>::drain_quarantine(map_, lanes);
    }
    const heap_growth<Platform, Source, reclaimer> lock(map_);
    u32 lowest_hole = no_page;
    for (u32 index = 0; index < count; ++index) {
      const bool ran = lock.exclusively(lanes, [&] {
        if (index == 0) (void)reclaimer::reclaim(map_, lanes);
        if (lanes.leads() && give_back(pieces[index])) {
          lowest_hole = min_of(lowest_hole, pieces[index].first);
        }
      });
      if (!ran) break;
    }
    if (!lanes.any(lowest_hole != no_page)) return;
    (void)lock.exclusively(lanes, [&] {
      if (lanes.leads()) unadopted::release_from(map_, lowest_hole);
    });
  }

  // Frees every block. Each of `threads` threads calls it once, and nothing else may use the heap
  // meanwhile. Decommitted pages stay so, and cumulative statistics are kept.
  LANEMALLOC_INLINE void reset(u32 thread, u32 threads) const {
    control& header = *map_.header();
    const u32 top = header.top;
    const u64 records = u64{groups_for(top)} * pages_per_group;
    constexpr u32 record_chunks = sizeof(page_record) / sizeof(chunk);
    for (u64 index = thread; index < records * record_chunks; index += threads) {
      auto* const record = map_.record(static_cast<u32>(index / record_chunks));
      reinterpret_cast<chunk*>(record)[index % record_chunks] = chunk{};
    }
    constexpr u32 set_words = page_set_count * page_set_levels;
    for (u32 index = thread; index < groups_for(top) * set_words; index += threads) {
      const u32 group = index / set_words;
      const u32 set = index % set_words / page_set_levels;
      if (set == decommitted_page_set) continue;
      map_.group(group)->set_words[index % set_words] =
          set == free_page_set ? free_word(top, group, index % page_set_levels) : 0;
    }
    clear(header.cursors, thread, threads);
    clear(header.active_slabs, thread, threads);
    if (map_.is_checked()) clear(*header.quarantine, thread, threads);
    site_recorder<Platform>::note_reset(map_, thread, threads);
    if (thread != 0) return;
    header.page_totals = header.long_pages = header.run_pages = 0;
    header.half_free_pages = header.admitted_cursors = 0;
    header.used_at_free = header.used_at_run_free = header.budget_complement = 0;
  }

 private:
  using unadopted = unadopted_pages<Platform, Source>;

  [[nodiscard]] LANEMALLOC_INLINE bool give_back(const extent& piece) const {
    if (!backing<Platform>(map_).decommit(piece)) return false;
    unadopted::release(map_, piece);
    return true;
  }

  template <class T>
  LANEMALLOC_INLINE static void clear(T& object, u32 thread, u32 threads) {
    constexpr u64 bytes = sizeof(T);
    static_assert(bytes % sizeof(chunk) == 0);
    fill_chunks(reinterpret_cast<chunk*>(&object), nullptr, bytes / sizeof(chunk), thread, threads);
  }

  // The word of the free set that `group` keeps for `level`, when no page is in use. Above the
  // leaves it marks every word below the top, as a page set allows.
  [[nodiscard]] LANEMALLOC_INLINE u64 free_word(u32 top, u32 group, u32 level) const {
    if (level == 0)
      return pages_below(top, group) & ~*map_.set_word(decommitted_page_set, 0, group);
    const u32 groups_per_bit = 1U << (6 * (level - 1));
    if (group % (64 * groups_per_bit) != 0) return 0;
    return low_bits((groups_for(top) - group + groups_per_bit - 1) / groups_per_bit);
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
