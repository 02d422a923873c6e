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

// Any set of active lanes may call these, and those that name the same heap work together.
// `OffersInUse` is a power of two, which tests make small so that the dealer's rings wrap.
template <class Platform, class Source, u32 OffersInUse = offers_per_class>
class allocator {
 public:
  // The loop is inline and its steps are not. Were they inside it, the compiler would compute their
  // addresses ahead of it, and every kernel would pay for that in registers.
  LANEMALLOC_INLINE static void* allocate(heap_map map, u64 bytes) {
    const auto lanes = wave<Platform>::active(map.key());
    request asked = request::for_bytes(bytes);
    void* block = nullptr;
    do {
      attempt tried = take_block(map, lanes, asked);
      if (asked.is_run()) tried = take_run(map, asked.pages());
      if (tried.block() != nullptr) {
        block = tried.block();
        asked = request::served();
      }
      if (!lanes.any(block == nullptr)) break;
      asked = after_miss(map, lanes, asked, tried.is_shortage());
    } while (lanes.any(asked.is_pending()));
    return block;
  }

  // An address that is not a live block of this heap is counted, and otherwise left alone.
  LANEMALLOC_OUTLINE static void deallocate(heap_map map, void* block) {
    const block_finder<Platform> finder(map, block);
    const auto lanes = wave<Platform>::active(map.key());
    // One lane frees for several, so its fence has to cover what they all wrote.
    lanes.sync();
    Platform::release_fence();
    const block_place place = finder.place();

    const auto released =
        block_bitmap<Platform>(map).release(lanes, place.is_in_slab(), place.page, place.index);
    if (released.freed != 0) {
      slab_pool<Platform, Source>(map).give_back({place.page, released.freed});
    }
    const bool was_live = place.is_run()
                              ? run_pool<Platform, Source>(map).give_back(place.page, place.state)
                              : released.was_live;
    // What any of these lanes does next must find the memory free.
    lanes.sync();
    if (!was_live) Platform::fetch_add(&map.header()->invalid_frees, u64{1}, order::relaxed);
  }

 private:
  using dealer_type = dealer<Platform, Source, OffersInUse>;

  // A block, or the news that the heap is short, or neither.
  class attempt {
   public:
    LANEMALLOC_INLINE explicit attempt(void* block) : word_(reinterpret_cast<u64>(block)) {}
    LANEMALLOC_INLINE explicit attempt(bool is_shortage) : word_(is_shortage ? 1 : 0) {}

    [[nodiscard]] LANEMALLOC_INLINE void* block() const {
      return reinterpret_cast<void*>(word_ & ~u64{1});
    }
    [[nodiscard]] LANEMALLOC_INLINE bool is_shortage() const { return word_ == 1; }

   private:
    u64 word_;
  };

  // Growth is sized for all that are waiting, but must not hoard the card for a request that cannot
  // be met. So one above this is left out of the sum, and gets a pass of its own.
  static constexpr u64 largest_pooled_bytes = u64{64} << 20;

  LANEMALLOC_OUTLINE static attempt take_block(heap_map map, wave<Platform> lanes, request asked) {
    const size_class of = asked.block_class();
    // After a shortage all use the same cursor, so that none fails beside another's idle credits.
    const u32 locality = asked.shortages() == 0 ? Platform::locality() : 0;
    const hand<Platform> held = dealer_type(map).deal(lanes, asked.is_block(), of, locality);
    const u32 index = block_bitmap<Platform>(map).claim(lanes, held, of.capacity());
    if (!held.has_credit()) return attempt(held.starved);
    return attempt(map.page(held.slab) + (index * of.bytes()));
  }

  LANEMALLOC_OUTLINE static attempt take_run(heap_map map, u32 pages) {
    const u32 first = run_pool<Platform, Source>(map).take(pages);
    return first == no_page ? attempt(true) : attempt(map.page(first));
  }

  // What each lane should try next, if anything.
  LANEMALLOC_OUTLINE static request after_miss(heap_map map, wave<Platform> lanes, request asked,
                                               bool is_short) {
    const bool waits = is_short && !asked.is_refused();
    if (is_short && !waits) asked = last_resort(map, asked);
    if (lanes.any(waits)) {
      const u32 run =
          lanes.fold(waits ? asked.pages() : max_pages, [](u32 a, u32 b) { return lesser(a, b); });
      const bool is_pooled = waits && asked.bytes() <= largest_pooled_bytes;
      const u32 bytes = lanes.fold(is_pooled ? static_cast<u32>(asked.bytes() / min_alignment) : 0,
                                   [](u32 a, u32 b) { return a + b; });
      const bool insist = lanes.any(waits && asked.shortages() == 3);
      const verdict outcome = relief<Platform, Source, dealer_type>(map).obtain(
          lanes, run, u64{bytes} * min_alignment, insist);
      if (waits) asked = asked.after(outcome);
    }
    if (!lanes.any(asked.is_pending())) {
      const u64 failed = count_bits(lanes.ballot(!asked.is_served()));
      if (lanes.leads())
        Platform::fetch_add(&map.header()->failed_requests, failed, order::relaxed);
    }
    return asked;
  }

  // With no slab of its own class to be had, a request takes a block of a larger class that is as
  // well aligned, or else a run that is shorter than a slab.
  LANEMALLOC_INLINE static request last_resort(heap_map map, request refused) {
    if (!refused.is_block()) return {};
    const u32 bytes = refused.block_class().bytes();
    const u32 alignment = bytes & (0U - bytes);
    LANEMALLOC_NO_UNROLL
    for (u32 index = refused.block_class().index() + 1; index < size_class::count; ++index) {
      const size_class larger(index);
      if ((larger.bytes() & (alignment - 1)) == 0 &&
          slab_pool<Platform, Source>(map).may_have_free_block(larger)) {
        return request::as_last_resort(request::for_block(larger));
      }
    }
    return request::as_last_resort(request::for_run(static_cast<u32>(pages_for(bytes))));
  }
};

}  // namespace lanemalloc::detail
