// Takes back the credits that lie idle in the dealer's offers (core/dealer.hpp).
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/offer.hpp>
#include <lanemalloc/core/offer_ring.hpp>
#include <lanemalloc/core/slab_pool.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform, class Source, u32 OffersInUse>
class offer_sweep {
 public:
  // Returns the credits of all offers to their slabs, and says whether there were any, or may be.
  // One wave at a time.
  [[nodiscard]] LANEMALLOC_OUTLINE static bool reclaim(heap_map map, wave<Platform> lanes) {
    bool found = false;
    u32 id = lanes.rank();
    keep_in_memory(map, lanes, found, id);
    LANEMALLOC_NO_UNROLL
    for (; id < ring::id_count; id += lanes.size()) {
      if (reclaim_ring(map, id)) found = true;
    }
    lanes.sync();
    return lanes.any(found);
  }

 private:
  using ring = offer_ring<Platform, OffersInUse>;

  [[nodiscard]] LANEMALLOC_INLINE static bool reclaim_ring(const heap_map& map, u32 id) {
    const ring swept(map, id);
    const u32 opened = swept.opened_rounds();
    const u32 end = opened + swept.stocked_rounds(opened);
    u32 round = swept.first_unswept(opened);
    bool found = false;
    keep_in_memory(swept, opened, end, round, found);
    LANEMALLOC_NO_UNROLL
    for (; round != end; ++round) {
      offer seen = swept.look(round);
      // Only a round that is open is sure to get an offer.
      const bool is_open = static_cast<i32>(round - opened) < 0;
      for (auto wait = ring::patience(); is_open && seen.is_before(swept.lap(round));
           seen = swept.look(round)) {
        if (!wait.pause()) return true;
      }
      if (seen.unclaimed().count == 0) continue;
      const slab_credits idle = swept.ask(round, max_blocks_per_slab).unclaimed();
      if (idle.count == 0) continue;
      found = true;
      slab_pool<Platform, Source>(map).give_back_unused(idle);
    }
    swept.head().swept_rounds = opened;
    return found;
  }
};

}  // namespace lanemalloc::detail
