// free: finds the block, clears its bit, and returns it to its slab's count or frees its pages.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/debug/error_recorder.hpp>
#include <lanemalloc/core/debug/guard.hpp>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/layout/block_place.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/pages/run_pool.hpp>
#include <lanemalloc/core/slabs/block_bitmap.hpp>
#include <lanemalloc/core/slabs/empty_slab_cache.hpp>
#include <lanemalloc/core/slabs/slab_pool.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform, class Source, u32 RingSlots>
class deallocator {
 public:
  // Any set of active lanes may call it. Anything but null or a live block is reported and ignored.
  LANEMALLOC_INLINE static void deallocate(heap_handle heap, void* block) {
    const auto active = Platform::active_lanes();
    if (all_of(is_one_lane(active), !heap.is_checked(), block != nullptr)) {
      release_alone(heap.unchecked_map(), block);
      return;
    }

    const heap_map map = heap.map();
    auto lanes = wave<Platform>::among(active, block == nullptr ? no_heap : map.key());
    // Active lanes may mix checked and unchecked heaps, but `lanes` all name one heap.
    if (all_of(heap.is_checked(), block != nullptr)) {
      block = hold_back(map, lanes, block);
      lanes = lanes.where(block != nullptr);
    }
    if (all_of(lanes.gains_as_full(), block != nullptr)) {
      const auto all = wave<Platform>::of_all();
      finish(map, block, release<cache>(map, all, block));
      all.sync();
      return;
    }
    if (block != nullptr) finish(map, block, release<cache>(map, lanes, block));
    // A lane's next malloc must see what its peers freed for it. Without this, lanes with nothing
    // to free would also stay ahead of the others for the rest of the kernel.
    Platform::sync(active);
  }

  // Frees the blocks in a checked heap's quarantine, and says whether there were any.
  [[nodiscard]] LANEMALLOC_INLINE static bool drain_quarantine(const heap_map& map,
                                                               const wave<Platform>& lanes) {
    force_to_stack(map, lanes);
    return quarantine<Platform>(map).drain(lanes, [&](u64 block) {
      void* const leaving = guard<Platform, Source>::leave_quarantine(map, lanes, block);
      release_held(map, lanes, leaving);
    });
  }

 private:
  using cache = empty_slab_cache<Platform, Source, RingSlots>;
  using slabs = slab_pool<Platform, Source>;

  // What release() found at a lane's address: a slab's block, now freed; a run; or no live block.
  enum class finding : unsigned char { freed, run, nothing };

  static constexpr u32 no_heap = 0;  // no heap lies in the first mebibyte of the address space

  LANEMALLOC_OUTLINE static void* hold_back(heap_map map, wave<Platform> lanes, void* block) {
    return guard<Platform, Source>(map).exchange(lanes, block);
  }

  LANEMALLOC_OUTLINE static void release_held(heap_map map, wave<Platform> lanes, void* block) {
    force_to_stack(map, lanes, block);
    if (release<no_cache>(map, lanes, block) == finding::run) (void)release_run(map, block);
    lanes.sync();
  }

  LANEMALLOC_INLINE static void finish(heap_map map, const void* address, finding found) {
    if (found != finding::freed) release_other(map, address, found == finding::run);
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

  LANEMALLOC_INLINE static finding unless_freed(const slab_place& place) {
    return place.state.kind() == page_kind::run ? finding::run : finding::nothing;
  }

  LANEMALLOC_INLINE static void release_alone(heap_map map, const void* block) {
    const block_finder<Platform> finder(map, block);
    const slab_place place = finder.in_slab(look_and_fence(finder));
    if (place.is_block && block_bitmap<Platform>(map).release_one(place.slab, place.index)) {
      slabs(map).template give_back<cache>({place.slab, 1});
    } else {
      finish(map, block, unless_freed(place));
    }
  }

  template <class Cache, class Lanes>
  LANEMALLOC_INLINE static finding release(heap_map map, wave<Lanes> lanes, const void* block) {
    const block_finder<Platform> finder(map, block);
    // One lane frees for several, so its fence has to cover what they all wrote.
    lanes.sync();
    const slab_place place = finder.in_slab(look_and_fence(finder));
    const auto released =
        block_bitmap<Lanes>(map).release(lanes, place.is_block, place.slab, place.index);
    const finding found = released.was_live ? finding::freed : unless_freed(place);
    if (released.freed != 0) slabs(map).template give_back<Cache>({place.slab, released.freed});
    return found;
  }

  // The load and the fence are in flight together.
  LANEMALLOC_INLINE static page_state look_and_fence(const block_finder<Platform>& finder) {
    const page_state use = finder.page_use();
    Platform::release_fence();
    return use;
  }
};

}  // namespace lanemalloc::detail
