// Estimates a heap's live bytes from a sample of its pages. To count them would cost every call an
// atomic operation.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/division.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/pages/page_set.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// Other waves may change the heap meanwhile. It orders nothing.
template <class Platform>
class live_estimate {
 public:
  // Looks at one page in `stride` below `end`, and at 2^19 at most. Every lane must have acquired a
  // top that is no lower.
  [[nodiscard]] LANEMALLOC_OUTLINE static u64 bytes(heap_map map, wave<Platform> lanes, u32 end,
                                                    u32 stride, bool counts_cached) {
    u32 first = lanes.rank() * stride;
    u32 units = 0;
    force_to_stack(map, lanes, end, stride, counts_cached, first, units);
    LANEMALLOC_NO_UNROLL
    for (; first < end; first += lanes.size() * stride) {
      // Jittered, because slabs lie at regular distances that a regular sample could alias with.
      const u32 page = first + rng(first).below(stride);
      if (page < end) units += units_in(map, page, counts_cached);
    }
    return u64{lanes.fold(units, [](u32 a, u32 b) { return a + b; })} * stride * min_alignment;
  }

 private:
  // In units of `min_alignment`. A slab's live blocks are divided evenly among its pages.
  [[nodiscard]] LANEMALLOC_INLINE static u32 units_in(heap_map map, u32 page, bool counts_cached) {
    const page_state own = state_of(map, page);
    if (!own.is_in_slab()) return is_idle_page<Platform>(map, page) ? 0 : max_blocks_per_slab;
    const u32 slab = page - own.distance();
    const page_state first = state_of(map, slab);
    if (first.kind() != page_kind::slab) return 0;
    // A cached slab is full by its count, but its first blocks are not live.
    if (!counts_cached && first.is_full() &&
        Platform::load(map.bitmap_word(slab, 0), order::relaxed) == 0) {
      return 0;
    }
    const u32 pages = first.block_class().slab_pages();
    const u32 units = first.taken() * (first.block_bytes() / min_alignment);
    return small_quotient(units + (page - slab), pages);
  }

  [[nodiscard]] LANEMALLOC_INLINE static page_state state_of(heap_map map, u32 page) {
    return page_state(Platform::load(&map.record(page)->state, order::relaxed));
  }
};

}  // namespace lanemalloc::detail
