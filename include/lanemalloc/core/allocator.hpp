// malloc's fast path. Everything else is behind one call to core/slow_path.hpp.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/attempt.hpp>
#include <lanemalloc/core/slabs/block_bitmap.hpp>
#include <lanemalloc/core/slabs/locality.hpp>
#include <lanemalloc/core/slabs/reservation.hpp>
#include <lanemalloc/core/slabs/slab_dispenser.hpp>
#include <lanemalloc/core/slow_path.hpp>
#include <lanemalloc/platform/solo.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// Any set of active lanes may call it, and those that name the same heap share atomic operations.
// `RingSlots` is a power of two, which tests make small so that the rings of active slabs wrap.
template <class Platform, class Source, u32 RingSlots = ring_slots_per_class>
class allocator {
 public:
  // Null on failure, which is reported unless `is_optional` says that the caller can do without.
  LANEMALLOC_INLINE static void* allocate(heap_handle heap, u64 bytes, bool is_optional = false) {
    const auto active = Platform::active_lanes();
    // Checked heaps and large blocks always take the slow path.
    const bool is_common = all_of(bytes <= largest_common_bytes, !heap.is_checked());
    if (all_of(is_one_lane(active), is_common)) {
      return allocate_alone(heap, static_cast<u32>(bytes), is_optional);
    }

    const auto lanes = wave<Platform>::among(active, heap.unchecked_map().key());
    attempt first;
    if (!lanes.any(!is_common)) {
      const size_class of = class_for(static_cast<u32>(bytes));
      first = lanes.gains_as_full()
                  ? try_together(heap.unchecked_map(), wave<Platform>::of_all(), of)
                  : try_together(heap.unchecked_map(), lanes, of);
      if (first.end == attempt_end::all_served || !lanes.any(first.block == nullptr)) {
        return first.block;
      }
      bytes = opaque(static_cast<u32>(bytes));
    }
    return take_slow_path(heap, lanes, bytes, first, is_optional);
  }

 private:
  using dispenser_type = slab_dispenser<Platform, Source, RingSlots>;
  using one_lane = solo<Platform>;

  // Every class up to here has slabs.
  static constexpr u32 largest_common_bytes = page_bytes / 16 * 15;

  LANEMALLOC_INLINE static size_class class_for(u32 bytes) {
    return size_class::of(opaque(max_of(bytes, 1U)));
  }

  // Inlined, because a lone lane needs little code and only its latency matters.
  LANEMALLOC_INLINE static void* allocate_alone(heap_handle heap, u32 bytes, bool is_optional) {
    const auto lane = wave<one_lane>::active();
    const size_class of = class_for(bytes);
    const reservation<one_lane> held =
        dispenser_type::reserve(heap.unchecked_map(), lane, of, own_locality<Platform>(), false);
    u32 clashes = 0;
    if (held.is_in_new_slab()) {
      clashes = block_bitmap<one_lane>(held.map).claim_new(held);
      if (clashes == 0) return held.block(of);
    }
    const attempt first = complete_alone(held, clashes);
    if (first.block != nullptr) return first.block;
    return take_slow_path(heap, lane.whole(), opaque(bytes), first, is_optional);
  }

  LANEMALLOC_OUTLINE static attempt complete_alone(reservation<one_lane> held, u32 clashes) {
    return complete_slowly<dispenser_type>(held, clashes);
  }

  template <class Lanes>
  LANEMALLOC_OUTLINE static attempt try_together(heap_map map, wave<Lanes> lanes, size_class of) {
    return complete<dispenser_type>(
        dispenser_type::reserve(map, lanes, of, own_locality<Platform>(), false));
  }

  // Lanes that have a block come too, or the wave would stay split for the rest of the kernel.
  LANEMALLOC_INLINE static void* take_slow_path(heap_handle heap, wave<Platform> lanes, u64 bytes,
                                                attempt last, bool is_optional) {
    const auto work = [&] {
      last.block = slow_path<Platform, Source, RingSlots>::run(heap, lanes, bytes, last.block,
                                                               last.is_shortage(), is_optional);
    };
    if constexpr (Platform::may_run_in_lockstep) {
      // From here on a wave may hold a heap's lock, or wait for it.
      Platform::in_turns(heap.map().key(), work);
    } else {
      work();
    }
    return last.block;
  }
};

}  // namespace lanemalloc::detail
