// free: finds the block, clears its bit, and returns it to its slab's count or frees its pages.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/debug/error_recorder.hpp>
#include <lanemalloc/core/debug/guard.hpp>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/debug/site_recorder.hpp>
#include <lanemalloc/core/layout/block_place.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/run_pool.hpp>
#include <lanemalloc/core/slabs/block_bitmap.hpp>
#include <lanemalloc/core/slabs/empty_slab_cache.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>
#include <lanemalloc/platform/solo.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// What a fast path of free leaves to do. It stays in registers.
template <class Mask>
struct free_progress {
  static constexpr u32 run = 1;  // `other` lay in the first page of a run
  static constexpr u32 any = 2;  // some lane of the wave has something to do

  void* other;  // null, or an address that was not freed as the block of a plain heap's slab
  u32 flags;    // zero in every lane, or in none
  u32 slab;
  u64 before;  // the slab's state, before it lost `count` blocks
  u32 count;
  Mask lanes;

  [[nodiscard]] LANEMALLOC_INLINE bool is_done() const { return flags == 0; }
};

template <class Platform, class Source, u32 RingSlots>
class deallocator {
 public:
  using progress = free_progress<typename Platform::mask>;

  // Any set of active lanes may call it. Anything but null or a live block is reported and ignored.
  LANEMALLOC_INLINE static void deallocate(heap_handle heap, void* block) {
    const auto lanes = wave<Platform>::all_active();
    const progress left =
        lanes.is_full() ? try_together(heap, block) : try_apart(heap, lanes, block);
    if (!left.is_done()) finish(heap, left);
  }

  // The steps of deallocate(), which divides the waves as malloc does.
  LANEMALLOC_INLINE static progress try_together(heap_handle heap, void* block) {
    const auto all = wave<Platform>::of_all();
    const progress left = release(heap.unchecked_map(), all, block, heap.is_plain());
    // A lane's next malloc must see what its peers freed for it.
    all.sync();
    return report(all, left);
  }
  LANEMALLOC_INLINE static progress try_apart(heap_handle heap, wave<Platform> lanes, void* block) {
    return report(lanes, release(heap.unchecked_map(), wave<solo<Platform>>::active(), block,
                                 heap.is_plain()));
  }

  LANEMALLOC_INLINE static void finish(heap_handle heap, const progress& left) {
    const auto lanes = wave<Platform>::again(left.lanes);
    if (left.other != nullptr) {
      finish_other(heap, left);
    } else if (crosses_threshold(left)) {
      reclassify(heap.unchecked_map(), reserved_blocks{left.slab, left.count},
                 page_state(left.before));
    }
    lanes.sync();
  }

  // Frees the blocks in a checked heap's quarantine, and says whether there were any.
  [[nodiscard]] LANEMALLOC_INLINE static bool drain_quarantine(const heap_map& map,
                                                               const wave<Platform>& lanes) {
    force_to_stack(map, lanes);
    return quarantine<Platform>(map).drain(lanes, [&](u64 block) {
      void* const leaving = guard<Platform, Source>::leave_quarantine(map, lanes, block);
      const progress left = release_held(map, lanes, leaving);
      force_to_stack(left);
      settle(map, left);
      lanes.sync();
    });
  }

 private:
  using cache = empty_slab_cache<Platform, Source, RingSlots>;
  using slabs = slab_pool<Platform, Source>;

  template <class Lanes>
  LANEMALLOC_INLINE static progress release(heap_map map, wave<Lanes> lanes, void* block,
                                            bool may_free) {
    // One lane frees for several, so its fence has to cover what they all wrote.
    lanes.sync();
    slab_place place{};
    if (all_of(block != nullptr, may_free)) {
      const block_finder<Platform> finder(map, block);
      // The load and the fence are in flight together.
      const page_state use = finder.page_use();
      Platform::release_fence();
      place = finder.in_slab(use);
    }
    const u32 flags = place.state.kind() == page_kind::run ? progress::run : 0;
    const auto released =
        block_bitmap<Lanes>(map).release(lanes, place.is_block, place.slab, place.index);
    page_state before;
    if (released.freed != 0) before = slabs(map).subtract({place.slab, released.freed});
    return {
        released.was_live ? nullptr : block, flags, place.slab, before.word(), released.freed, 0};
  }

  LANEMALLOC_INLINE static bool crosses_threshold(const progress& left) {
    return page_state(left.before).crosses_threshold(left.count);
  }
  LANEMALLOC_INLINE static bool has_work(const progress& left) {
    return any_of(left.other != nullptr, crosses_threshold(left));
  }

  template <class Lanes>
  LANEMALLOC_INLINE static progress report(wave<Lanes> lanes, progress left) {
    // The lanes go on together, or the wave would stay split for the rest of the kernel.
    left.flags = lanes.quick_any(has_work(left)) ? left.flags | progress::any : 0;
    left.lanes = lanes.lanes();
    return left;
  }

  LANEMALLOC_OUTLINE static void reclassify(heap_map map, reserved_blocks freed,
                                            page_state before) {
    slabs(map).template reclassify<cache>(freed, before);
  }

  // The blocks of a heap that is not plain all come here.
  LANEMALLOC_OUTLINE static void finish_other(heap_handle heap, progress left) {
    if (heap.is_null()) return;
    const heap_map map = heap.map();
    force_to_stack(map, left);
    if (!heap.is_plain()) {
      const auto lanes = wave<Platform>::active(map.key());
      force_to_stack(heap, lanes);
      if (heap.is_tracked()) site_recorder<Platform>::note_free(map, left.other, 0);
      if (heap.is_checked()) left.other = guard<Platform, Source>(map).exchange(lanes, left.other);
      left = release_held(map, lanes, left.other);
    }
    settle(map, left);
  }

  // For the blocks that leave a quarantine, and those that do not enter one.
  LANEMALLOC_OUTLINE static progress release_held(heap_map map, wave<Platform> lanes, void* block) {
    // Other lanes have just read the block.
    lanes.sync();
    return release(map, wave<solo<Platform>>::active(), block, true);
  }

  LANEMALLOC_INLINE static void settle(const heap_map& map, const progress& left) {
    if (crosses_threshold(left)) {
      slabs::reclassify_uncached(map, {left.slab, left.count}, page_state(left.before));
    }
    if (left.other != nullptr) release_other(map, left.other, (left.flags & progress::run) != 0);
  }

  // Frees a run or reports the error. `was_run` decides, as a run may since have replaced a slab.
  LANEMALLOC_OUTLINE static void release_other(heap_map map, const void* address, bool was_run) {
    force_to_stack(map, address);
    if (was_run && release_run(map, address)) return;
    using log = error_recorder<Platform, Source>;
    const heap_error problem = log(map).diagnose(address);
    log::note(map, problem);
  }

  [[nodiscard]] LANEMALLOC_INLINE static bool release_run(heap_map map, const void* address) {
    const block_place place = block_finder<Platform>(map, address).place();
    return place.is_run() && run_pool<Platform, Source>(map).give_back(place.page, place.state);
  }
};

}  // namespace lanemalloc::detail
