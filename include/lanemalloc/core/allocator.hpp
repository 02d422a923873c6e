// Allocating and freeing: the tiers put together.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/block_bitmap.hpp>
#include <lanemalloc/core/block_place.hpp>
#include <lanemalloc/core/dealer.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/relief.hpp>
#include <lanemalloc/core/request.hpp>
#include <lanemalloc/core/run_pool.hpp>
#include <lanemalloc/core/slab_pool.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/solo.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// Any set of active lanes may call these, and those that name the same heap work together.
// `OffersInUse` is a power of two, which tests make small so that the dealer's rings wrap.
template <class Platform, class Source, u32 OffersInUse = offers_per_class>
class allocator {
 public:
  LANEMALLOC_INLINE static void* allocate(heap_map map, u64 bytes) {
    const auto active = Platform::active_lanes();
    const request asked = request::for_bytes(bytes);
    return is_one_lane(active) ? allocate(map, wave<solo<Platform>>::active(), asked)
                               : allocate(map, wave<Platform>::among(active, map.key()), asked);
  }

  // An address that is not a live block of this heap is counted, and otherwise left alone.
  LANEMALLOC_INLINE static void deallocate(heap_map map, void* block) {
    const auto active = Platform::active_lanes();
    const block_finder<Platform> finder(map, block);
    if (is_one_lane(active)) {
      deallocate(map, wave<solo<Platform>>::active(), finder);
    } else {
      deallocate(map, wave<Platform>::among(active, map.key()), finder);
    }
  }

 private:
  using dealer_type = dealer<Platform, Source, OffersInUse>;

  struct attempt {
    void* block;
    bool is_shortage;  // with no block and no shortage, it is worth trying again at once
  };

  // Growth is sized for all that are waiting, but must not hoard the card for a request that cannot
  // be met. So one above this is left out of the sum, and gets a pass of its own.
  static constexpr u64 largest_pooled_bytes = u64{64} << 20;

  LANEMALLOC_INLINE static bool is_one_lane(typename Platform::mask lanes) {
    return (lanes & (lanes - 1)) == 0;
  }

  template <class Lanes>
  LANEMALLOC_INLINE static void* allocate(heap_map map, wave<Lanes> lanes, request asked) {
    const attempt first = take_block<false>(map, lanes, asked);
    if (!lanes.any(first.block == nullptr)) return first.block;
    return far(&persist)(map, lanes.whole(), asked, first.block, first.is_shortage);
  }

  template <bool IsRetry, class Lanes>
  LANEMALLOC_INLINE static attempt take_block(heap_map map, wave<Lanes> lanes, request asked) {
    const size_class of = asked.block_class();
    const hand<Lanes> held = dealer_type(map).template deal<IsRetry>(lanes, asked);
    const u32 index = block_bitmap<Lanes>(map).claim(lanes, held, of.capacity());
    return {held.has_credit() ? map.page(held.slab) + (u64{index} * of.bytes()) : nullptr,
            held.starved};
  }

  // Goes on until each lane has its block, or has been refused for good.
  LANEMALLOC_OUTLINE static void* persist(heap_map map, wave<Platform> lanes, request asked,
                                          void* block, bool is_short) {
    for (;;) {
      if (asked.is_run()) {
        block = take_run(map, asked.pages());
        is_short = block == nullptr;
      }
      if (block != nullptr) asked = {};
      if (lanes.any(is_short)) asked = relieve(map, lanes, asked, is_short);
      if (!lanes.any(asked.is_pending())) break;
      const attempt next = take_block<true>(map, lanes, asked);
      if (next.block != nullptr) block = next.block;
      is_short = next.is_shortage;
    }
    const u64 failed = count_bits(lanes.ballot(block == nullptr));
    if (failed != 0 && lanes.leads()) {
      Platform::fetch_add(&map.header()->failed_requests, failed, order::relaxed);
    }
    return block;
  }

  LANEMALLOC_INLINE static void* take_run(heap_map map, u32 pages) {
    const u32 first = run_pool<Platform, Source>(map).take(pages);
    return first == no_page ? nullptr : map.page(first);
  }

  // What each lane should try next, if anything.
  LANEMALLOC_INLINE static request relieve(heap_map map, wave<Platform> lanes, request asked,
                                           bool is_short) {
    const bool waits = is_short && !asked.is_refused();
    if (is_short && !waits) asked = last_resort(map, asked);
    if (!lanes.any(waits)) return asked;

    const u32 run =
        lanes.fold(waits ? asked.pages() : max_pages, [](u32 a, u32 b) { return lesser(a, b); });
    const bool is_pooled = waits && asked.bytes() <= largest_pooled_bytes;
    const u32 units = lanes.fold(is_pooled ? static_cast<u32>(asked.bytes() / min_alignment) : 0,
                                 [](u32 a, u32 b) { return a + b; });
    const bool insist = lanes.any(waits && asked.shortages() == 3);
    const verdict outcome = relief<Platform, Source, dealer_type>(map).obtain(
        lanes, run, u64{units} * min_alignment, insist);
    return waits ? asked.after(outcome) : asked;
  }

  // With no slab of its own class to be had, a request takes a block of a larger class that is as
  // well aligned, or else a run that is shorter than a slab.
  LANEMALLOC_INLINE static request last_resort(heap_map map, request refused) {
    if (!refused.is_block()) return {};
    const u32 bytes = refused.own_class().bytes();
    const u32 alignment = bytes & (0U - bytes);
    LANEMALLOC_NO_UNROLL
    for (u32 index = refused.block_class().index() + 1; index < size_class::count; ++index) {
      const size_class larger(index);
      if ((larger.bytes() & (alignment - 1)) == 0 && dealer_type(map).may_have_free_block(larger)) {
        return refused.in_class(larger);
      }
    }
    return refused.as_run();
  }

  template <class Lanes>
  LANEMALLOC_INLINE static void deallocate(heap_map map, wave<Lanes> lanes,
                                           const block_finder<Platform>& finder) {
    // One lane frees for several, so its fence has to cover what they all wrote.
    lanes.sync();
    Platform::release_fence();
    const block_place place = finder.place();

    const auto released =
        block_bitmap<Lanes>(map).release(lanes, place.is_in_slab(), place.page, place.index);
    if (released.freed != 0) {
      slab_pool<Platform, Source>(map).give_back({place.page, released.freed});
    }
    if (!released.was_live) release_other(map, place.page, place.state);
    // What any of these lanes does next must find the memory free.
    lanes.sync();
  }

  // A run, or a mistake.
  LANEMALLOC_INLINE static void release_other(heap_map map, u32 page, page_state state) {
    if (state.kind() == page_kind::run && run_pool<Platform, Source>(map).give_back(page, state)) {
      return;
    }
    Platform::fetch_add(&map.header()->invalid_frees, u64{1}, order::relaxed);
  }
};

}  // namespace lanemalloc::detail
