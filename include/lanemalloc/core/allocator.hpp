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
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// Any set of active lanes may call these, and they work together. `OffersInUse` is a power of two,
// which tests make small so that the dealer's rings wrap.
template <class Platform, class Source, u32 OffersInUse = offers_per_class>
class allocator {
 public:
  LANEMALLOC_OUTLINE static void* allocate(heap_map map, u64 bytes) {
    const auto lanes = wave<Platform>::active();
    request asked = request::for_bytes(bytes);
    void* block = nullptr;
    // After a shortage all waves use the same cursors, so that none fails beside another's credits.
    for (u32 locality = lanes.from_leader(Platform::locality());; locality = 0) {
      if (void* const found = attempt(map, lanes, asked, locality)) {
        block = found;
        asked = {};
      }
      if (!lanes.any(block == nullptr)) return block;
      asked = after_shortage(map, lanes, asked);
      if (!lanes.any(asked.is_pending())) break;
    }
    count(&map.header()->failed_requests, lanes, block == nullptr);
    return block;
  }

  // An address that is not a live block of this heap is counted, and otherwise left alone.
  LANEMALLOC_OUTLINE static void deallocate(heap_map map, void* block) {
    const auto lanes = wave<Platform>::active();
    const block_finder<Platform> finder(map, block);
    // One lane frees for several, so its fence has to cover what they all wrote.
    lanes.sync();
    Platform::release_fence();
    const block_place place = finder.place();

    const auto released =
        block_bitmap<Platform>(map).release(lanes, place.is_in_slab(), place.page, place.index);
    if (released.freed != 0)
      slab_pool<Platform, Source>(map).give_back({place.page, released.freed});
    const bool was_live = place.is_run()
                              ? run_pool<Platform, Source>(map).give_back(place.page, place.state)
                              : released.was_live;
    // What any of these lanes does next must find the memory free.
    lanes.sync();
    count(&map.header()->invalid_frees, lanes, !was_live);
  }

 private:
  using dealer_type = dealer<Platform, Source, OffersInUse>;

  // Growth is sized for all that are waiting, but must not hoard the card for a request that cannot
  // be met. So one above this is left out of the sum, and gets a pass of its own.
  static constexpr u64 largest_pooled_bytes = u64{64} << 20;

  // With the memory that the heap has now.
  LANEMALLOC_INLINE static void* attempt(heap_map map, wave<Platform> lanes, request asked,
                                         u32 locality) {
    const size_class of = asked.block_class();
    const reservation got = dealer_type(map).reserve(lanes, asked.is_block(), of, locality);
    const u32 index =
        block_bitmap<Platform>(map).claim(lanes, got.slab != no_page, got.slab, of, got.hint);
    if (asked.is_run()) return take_run(map, asked.pages());
    return got.slab == no_page ? nullptr : map.page(got.slab) + (u64{index} * of.bytes());
  }

  LANEMALLOC_INLINE static void* take_run(heap_map map, u32 pages) {
    const u32 first = run_pool<Platform, Source>(map).take(pages);
    return first == no_page ? nullptr : map.page(first);
  }

  // What each lane should try next, if anything.
  LANEMALLOC_INLINE static request after_shortage(heap_map map, wave<Platform> lanes,
                                                  request asked) {
    const bool waits = asked.is_pending() && !asked.is_refused();
    if (asked.is_refused()) asked = last_resort(map, asked);
    if (!lanes.any(waits)) return asked;

    const u32 run =
        lanes.fold(waits ? asked.pages() : max_pages, [](u32 a, u32 b) { return lesser(a, b); });
    const u64 bytes = lanes.fold(waits && asked.bytes() <= largest_pooled_bytes ? asked.bytes() : 0,
                                 [](u64 a, u64 b) { return a + b; });
    const bool insist = lanes.any(waits && asked.shortages() == 3);
    const verdict outcome =
        relief<Platform, Source, dealer_type>(map).obtain(lanes, run, bytes, insist);
    return waits ? asked.after(outcome) : asked;
  }

  // With no slab of its own class to be had, a request takes a block of a larger class that is as
  // well aligned, or else a run that is shorter than a slab.
  LANEMALLOC_INLINE static request last_resort(heap_map map, request refused) {
    if (!refused.is_block()) return {};
    const u32 bytes = refused.block_class().bytes();
    const u32 alignment = bytes & (0U - bytes);
    for (u32 index = refused.block_class().index() + 1; index < size_class::count; ++index) {
      const size_class larger(index);
      if ((larger.bytes() & (alignment - 1)) == 0 &&
          slab_pool<Platform, Source>(map).may_have_free_block(larger)) {
        return request::as_last_resort(request::for_block(larger));
      }
    }
    return request::as_last_resort(request::for_run(static_cast<u32>(pages_for(bytes))));
  }

  // A statistic: it orders nothing.
  LANEMALLOC_INLINE static void count(u64* counter, wave<Platform> lanes, bool counts) {
    const u64 added = count_bits(lanes.ballot(counts));
    if (added != 0 && lanes.leads()) Platform::fetch_add(counter, added, order::relaxed);
  }
};

}  // namespace lanemalloc::detail
