// Clears the metadata of new pages, with the help of the waves that are waiting for those pages.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/bulk.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/solo.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// The holder of the growth lock may be a single lane, which would take longer to clear a hundredth
// of the new memory than the host takes to map it. So it posts the range of chunks in one word,
// from which any wave draws a share with one addition:
//
//     | the end: 32 | the next chunk: 32 |
//
// Chunks are numbered downward from the control block. The holder draws until none is left, so it
// then waits only for lanes that are running, and that wait for nothing themselves.
template <class Platform>
class metadata_clearing {
 public:
  // Clears the groups from `first` up to `end`. For the holder of the growth lock.
  LANEMALLOC_INLINE static void clear(heap_map map, wave<Platform> lanes, u32 first, u32 end) {
    control& header = *map.header();
    if (lanes.leads()) {
      const u64 range = (u64{chunks_before(end)} << 32) | chunks_before(first);
      // Pairs with draw(), and so passes on that the host has mapped them.
      Platform::exchange(&header.uncleared_chunks, range, order::release);
    }
    lanes.sync();
    const u32 all = chunks_before(end);
    force_to_stack(map, lanes, all);
    clear_shares(map, lanes);
    if (lanes.leads()) {
      pacer<Platform> pace(256);
      // Pairs with the release in clear_shares().
      LANEMALLOC_NO_UNROLL
      while (Platform::load(&map.header()->cleared_chunks, order::acquire) != all) pace.pause();
    }
    lanes.sync();
  }

  // For a lane that is waiting for the growth lock's holder.
  LANEMALLOC_INLINE static void help(heap_map map) {
    // Only a lane that sees work draws, so the next chunk cannot run over into the end.
    const u64 range = Platform::load(&map.header()->uncleared_chunks, order::relaxed);
    if (static_cast<u32>(range) < range >> 32) clear_shares(map, wave<solo<Platform>>::active());
  }

 private:
  static constexpr u32 chunks_per_lane = 128;

  // The first group is part of the control block.
  LANEMALLOC_INLINE static u32 chunks_before(u32 group) {
    return (group - 1) * u32{sizeof(page_group) / sizeof(chunk)};
  }

  template <class Lanes>
  LANEMALLOC_INLINE static u64 draw(heap_map map, wave<Lanes> lanes) {
    u64 range = 0;
    if (lanes.leads()) {
      range = Platform::fetch_add(&map.header()->uncleared_chunks,
                                  u64{chunks_per_lane} * lanes.size(), order::acquire);
    }
    lanes.sync();
    return lanes.from_leader(range);
  }

  template <class Lanes>
  LANEMALLOC_OUTLINE static void clear_shares(heap_map map, wave<Lanes> lanes) {
    u32 cleared = 0;
    LANEMALLOC_NO_UNROLL
    for (u64 range = draw(map, lanes); static_cast<u32>(range) < range >> 32;
         range = draw(map, lanes)) {
      const auto next = static_cast<u32>(range);
      const u32 count =
          min_of(static_cast<u32>(range >> 32) - next, chunks_per_lane * lanes.size());
      auto* const lowest = reinterpret_cast<chunk*>(map.header()) - (next + count);
      for (u32 at = lanes.rank(); at < count; at += lanes.size()) lowest[at] = chunk{};
      cleared += count;
    }
    // The last draw has synchronised the lanes.
    if (lanes.leads() && cleared != 0) {
      Platform::fetch_add(&map.header()->cleared_chunks, cleared, order::release);
    }
  }
};

}  // namespace lanemalloc::detail
