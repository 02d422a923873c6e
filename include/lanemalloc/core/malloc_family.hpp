// The C allocation functions, in terms of the allocator.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/allocator.hpp>
#include <lanemalloc/core/block_bitmap.hpp>
#include <lanemalloc/core/block_place.hpp>
#include <lanemalloc/core/bulk.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/core/request.hpp>
#include <lanemalloc/core/run_pool.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform, class Source, u32 OffersInUse = offers_per_class>
class malloc_family {
 public:
  LANEMALLOC_INLINE explicit malloc_family(void* base) : map_(base) {}

  [[nodiscard]] LANEMALLOC_INLINE void* malloc(u64 bytes) const {
    return core::allocate(map_, bytes);
  }

  LANEMALLOC_INLINE void free(void* block) const {
    if (block != nullptr) core::deallocate(map_, block);
  }

  [[nodiscard]] LANEMALLOC_INLINE void* calloc(u64 count, u64 each) const {
    const bool overflows = (count | each) >> 32 != 0 && each != 0 && count > impossible / each;
    void* const block = malloc(overflows ? impossible : count * each);
    fill_blocks(wave<Platform>::active(map_.key()), block, nullptr,
                block == nullptr ? 0 : count * each);
    return block;
  }

  [[nodiscard]] LANEMALLOC_INLINE void* aligned_alloc(u64 alignment, u64 bytes) const {
    const bool is_possible = is_power_of_two(alignment) && greater(alignment, bytes) <= largest;
    const u64 kept = round_up(greater(bytes, u64{1}), lesser(alignment, u64{page_bytes}));
    // Beyond a page, take enough pages to hold an aligned run, and return those around it.
    const u64 slack = alignment > page_bytes ? alignment - page_bytes : 0;
    void* const block = malloc(is_possible ? kept + slack : impossible);
    if (slack == 0 || block == nullptr) return block;
    const u64 skipped = (0 - reinterpret_cast<u64>(block)) & (alignment - 1);
    runs().narrow(whole_pages(map_.offset_of(block)), whole_pages(kept + slack),
                  whole_pages(skipped), whole_pages(kept));
    return static_cast<unsigned char*>(block) + skipped;
  }

  [[nodiscard]] LANEMALLOC_INLINE void* realloc(void* block, u64 bytes) const {
    const block_place place = block_finder<Platform>(map_, block).place();
    const u64 held = usable_size(place);
    if (block != nullptr && held == 0) {
      // Not a block, so there is nothing to copy. Freeing it records the mistake.
      free(block);
      return nullptr;
    }
    if (block != nullptr && resize_in_place(place, held, request::for_bytes(bytes))) return block;

    void* const moved = malloc(bytes);
    fill_blocks(wave<Platform>::active(map_.key()), moved, block,
                moved == nullptr ? 0 : lesser(held, bytes));
    if (moved == nullptr) return bytes <= held ? block : nullptr;
    free(block);
    return moved;
  }

  // Zero for anything but a live block.
  [[nodiscard]] LANEMALLOC_INLINE u64 usable_size(const void* block) const {
    return usable_size(block_finder<Platform>(map_, block).place());
  }

 private:
  using core = allocator<Platform, Source, OffersInUse>;

  static constexpr u64 impossible = ~u64{0};
  static constexpr u64 largest = u64{max_pages} * page_bytes;

  LANEMALLOC_INLINE static u32 whole_pages(u64 bytes) {
    return static_cast<u32>(bytes / page_bytes);
  }

  [[nodiscard]] LANEMALLOC_INLINE run_pool<Platform, Source> runs() const {
    return run_pool<Platform, Source>(map_);
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 usable_size(block_place place) const {
    if (place.is_run()) return u64{place.state.run_pages()} * page_bytes;
    const bool is_live =
        place.is_in_slab() && block_bitmap<Platform>(map_).is_live(place.page, place.index);
    return is_live ? place.state.block_bytes() : 0;
  }

  // A block stays where it is if it fits, unless moving would free half of it or more.
  [[nodiscard]] LANEMALLOC_INLINE bool resize_in_place(block_place place, u64 held,
                                                       request wanted) const {
    if (!wanted.is_pending()) return false;
    if (place.is_run() && wanted.bytes() > page_bytes / 2) {
      return runs().resize(place.page, whole_pages(held),
                           static_cast<u32>(pages_for(wanted.bytes())));
    }
    return wanted.bytes() <= held && wanted.bytes() > held / 2;
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
