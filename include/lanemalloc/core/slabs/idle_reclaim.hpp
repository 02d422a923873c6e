// Idle reclaim: returns the unclaimed blocks of active and cached slabs, so that slabs can empty.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/active_slab.hpp>
#include <lanemalloc/core/slabs/active_slab_ring.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform, class Source, u32 RingSlots>
class idle_reclaim {
 public:
  // Visits every ring. True if it returned any block, or could not finish. Needs the growth lock.
  [[nodiscard]] LANEMALLOC_OUTLINE static bool reclaim(heap_map map, wave<Platform> lanes) {
    bool found = false;
    u32 id = lanes.rank();
    force_to_stack(map, lanes, found, id);
    LANEMALLOC_NO_UNROLL
    for (; id < cursor_id::end; id += lanes.size()) {
      if (cursor_id(id).exists() && reclaim_ring(map, cursor_id(id))) found = true;
    }
    lanes.sync();
    return lanes.any(found);
  }

 private:
  using ring = active_slab_ring<Platform, RingSlots>;

  [[nodiscard]] LANEMALLOC_INLINE static bool reclaim_ring(const heap_map& map, cursor_id id) {
    const ring reclaimed_ring(map, id);
    const u32 opened = reclaimed_ring.opened_rounds();
    const u32 end = opened + reclaimed_ring.cached_rounds(opened);
    u32 round = reclaimed_ring.first_unreclaimed(opened);
    bool found = false;
    force_to_stack(reclaimed_ring, opened, end, round, found);
    LANEMALLOC_NO_UNROLL
    for (; round != end; ++round) {
      active_slab seen = reclaimed_ring.look(round);
      // Wait only for a round that has begun: no other is sure to get an active slab.
      const bool is_open = static_cast<i32>(round - opened) < 0;
      for (auto wait = ring::patience(); is_open && seen.is_before(reclaimed_ring.lap(round));
           seen = reclaimed_ring.look(round)) {
        if (!wait.pause()) return true;
      }
      if (seen.unclaimed().count == 0) continue;
      const reserved_blocks idle = reclaimed_ring.ask(round, max_blocks_per_slab).unclaimed();
      if (idle.count == 0) continue;
      found = true;
      slab_pool<Platform, Source>(map).give_back_unused(idle);
    }
    reclaimed_ring.head().reclaimed_rounds = opened;
    return found;
  }
};

}  // namespace lanemalloc::detail
