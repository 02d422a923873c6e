// Maps an address to the slab or run that holds it.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/division.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::detail {

// A position at which a block can start. In a slab, only the bitmap says whether it is live.
struct block_place {
  page_state state{};  // of the address's own page; `unused` if no block can start there
  u32 page = 0;        // the first of the slab or run
  u32 index = 0;       // within the slab

  [[nodiscard]] LANEMALLOC_INLINE bool is_in_slab() const { return state.is_in_slab(); }
  [[nodiscard]] LANEMALLOC_INLINE bool is_run() const { return state.kind() == page_kind::run; }
};

// The same, for slabs only. The other fields mean nothing unless `is_block`.
struct slab_place {
  page_state state;
  u32 slab;
  u32 index;
  bool is_block;
};

// Safe for any address. Relaxed loads suffice for a live block: malloc ordered the store of its
// page's state before them, and the kind and class do not change while the block lives.
template <class Platform>
class block_finder {
 public:
  LANEMALLOC_INLINE block_finder(heap_map map, const void* address) : map_(map) {
    const u64 offset = map.offset_of(address);
    // An address beyond the largest heap gives some page that is beyond it too.
    const u32 high = min_of(static_cast<u32>(offset >> 32), max_pages / page_bytes);
    const u32 page = (high * page_bytes) + (static_cast<u32>(offset) / page_bytes);
    // The first group is part of the control block. The top only rises, so a cached value that
    // covers the address is as good as a fresh one.
    const u32* const top = &map.header()->top;
    u32 end = pages_per_group;
    if (page >= end) end = Platform::peek(top);
    if (page >= end) end = Platform::load(top, order::acquire);
    const bool is_described = page < end;
    // An address with no metadata becomes offset 1 of page 0, where no block can start.
    page_ = is_described ? page : 0;
    within_ = is_described ? static_cast<u32>(offset % page_bytes) : 1;
  }

  [[nodiscard]] LANEMALLOC_INLINE block_place place() const {
    const page_state use = page_use();
    if (use.kind() == page_kind::run) return within_ == 0 ? block_place{use, page_} : block_place{};
    const slab_place found = in_slab(use);
    return found.is_block ? block_place{found.state, found.slab, found.index} : block_place{};
  }

  // place() in two steps, so that the caller can work while the first one's load is in flight.
  [[nodiscard]] LANEMALLOC_INLINE page_state page_use() const {
    return page_state(Platform::load(&map_.record(page_)->state, order::relaxed));
  }
  [[nodiscard]] LANEMALLOC_INLINE slab_place in_slab(page_state use) const {
    const u32 within = within_ + (use.distance() * page_bytes);
    const u32 index = small_quotient(within, use.block_bytes());
    const bool starts_block = index * use.block_bytes() == within;
    return {use, page_ - use.distance(), index,
            all_of(starts_block, index < use.capacity(), use.is_in_slab())};
  }

 private:
  heap_map map_;
  u32 page_;
  u32 within_;
};

// The size of a live block, with its rounding and padding; zero for any other place.
template <class Platform>
LANEMALLOC_INLINE u64 held_bytes(heap_map map, block_place place) {
  if (place.is_run()) return u64{place.state.run_pages()} * page_bytes;
  if (!place.is_in_slab()) return 0;
  const u32 word = Platform::load(map.bitmap_word(place.page, place.index / 32), order::relaxed);
  return ((word >> (place.index % 32)) & 1) != 0 ? place.state.block_bytes() : 0;
}

template <class Platform>
LANEMALLOC_INLINE u64 held_bytes(heap_map map, const void* address) {
  return held_bytes<Platform>(map, block_finder<Platform>(map, address).place());
}

}  // namespace lanemalloc::detail
