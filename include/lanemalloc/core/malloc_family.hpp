// The C allocation functions, in terms of the allocator.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/allocator.hpp>
#include <lanemalloc/core/deallocator.hpp>
#include <lanemalloc/core/debug/error_recorder.hpp>
#include <lanemalloc/core/debug/guard.hpp>
#include <lanemalloc/core/debug/site_recorder.hpp>
#include <lanemalloc/core/debug/trailer.hpp>
#include <lanemalloc/core/layout/block_place.hpp>
#include <lanemalloc/core/layout/bulk.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/core/pages/page_counts.hpp>
#include <lanemalloc/core/pages/run_pool.hpp>
#include <lanemalloc/core/request.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform, class Source, u32 RingSlots = ring_slots_per_class>
class malloc_family {
 public:
  LANEMALLOC_INLINE explicit malloc_family(void* handle, u64 caller = 0)
      : heap_(handle), caller_(caller) {}

  [[nodiscard]] LANEMALLOC_INLINE void* malloc(u64 bytes) const {
    return core::allocate(heap_, bytes, caller_);
  }

  LANEMALLOC_INLINE void free(void* block) const {
    deallocator<Platform, Source, RingSlots>::deallocate(heap_, block);
  }

  [[nodiscard]] LANEMALLOC_INLINE void* calloc(u64 count, u64 each) const {
    const bool overflows =
        (count | each) >> 32 != 0 && each != 0 && count > impossible_bytes / each;
    if (overflows) return reject(heap_error_kind::size_overflow, each, count);
    const u64 bytes = count * each;
    void* const block = malloc(bytes);
    fill_blocks(wave<Platform>::active(map().key()), block, nullptr, block == nullptr ? 0 : bytes);
    return with_trailer(block, bytes);
  }

  [[nodiscard]] LANEMALLOC_INLINE void* aligned_alloc(u64 alignment, u64 bytes) const {
    if (!is_power_of_two(alignment))
      return reject(heap_error_kind::bad_alignment, bytes, alignment);
    const bool is_possible = max_of(alignment, bytes) <= largest;
    // malloc adds the padding, and it is the padded size that must be a multiple of the alignment.
    const u64 padding = heap_.is_checked() ? guard_bytes : 0;
    const u64 kept = round_up(max_of(bytes, u64{1}) + padding, min_of(alignment, u64{page_bytes}));
    // Beyond a page, take enough pages to hold an aligned run, and return those around it.
    const u64 slack = alignment > page_bytes ? alignment - page_bytes : 0;
    auto* block = static_cast<unsigned char*>(
        malloc(is_possible ? kept + slack - padding : max_of(alignment, bytes)));
    if (slack != 0 && block != nullptr) {
      const u64 skipped = (0 - reinterpret_cast<u64>(block)) & (alignment - 1);
      if (heap_.is_tracked()) {
        site_recorder<Platform>::note_resize(map(), block, kept + slack, block + skipped, kept);
      }
      runs().narrow(whole_pages(map().offset_of(block)), whole_pages(kept + slack),
                    whole_pages(skipped), whole_pages(kept));
      block += skipped;
    }
    return with_trailer(block, bytes);
  }

  [[nodiscard]] LANEMALLOC_INLINE void* realloc(void* block, u64 bytes) const {
    return realloc(*this, block, bytes);
  }

  // Nearly every call grows a slab's block, which can only move. That uses the `malloc` and `free`
  // of `calls`, which must be this heap's.
  template <class Calls>
  [[nodiscard]] LANEMALLOC_INLINE void* realloc(const Calls& calls, void* block, u64 bytes) const {
    u32 held = 0;
    u32 exact = 0;  // what was asked for, if more is to be taken
    if (block != nullptr) {
      const bool has_room = page_counts<Platform>(map()).is_mostly_unmapped();
      const block_place place = block_finder<Platform>(map(), block).place();
      if (place.is_in_slab()) held = static_cast<u32>(held_bytes<Platform>(map(), place));
      if (all_of(held != 0, keeps_its_place(held, bytes), !heap_.is_checked())) return block;
      if (any_of(held == 0, bytes <= held, heap_.is_checked()))
        return realloc_other(heap_, caller_, block, bytes);
      // What has grown once mostly grows again, and for a tiny block the move is all of the cost.
      // That wastes at most an eighth of the limit.
      if (all_of(has_room, bytes <= largest_doubled_bytes)) {
        exact = static_cast<u32>(bytes);
        bytes *= 2;
      }
    }
    // One register, since each that is held across a call costs a store and a load.
    const u32 sizes = opaque((exact << held_bits) | held);
    void* const moved = calls.malloc(bytes);
    if (moved == nullptr) {
      exact = opaque(sizes) >> held_bits;
      if (exact != 0) return realloc_other(heap_, caller_, block, exact);
      block = nullptr;
    }
    held = opaque(sizes) % (1U << held_bits);
    copy_blocks(wave<Platform>::all_active(), moved, block, block == nullptr ? 0 : held);
    calls.free(block);
    return moved;
  }

  // Zero for anything but a live block. In a checked heap it is what was asked for.
  [[nodiscard]] LANEMALLOC_INLINE u64 usable_size(const void* block) const {
    return usable_size(block, block_finder<Platform>(map(), block).place());
  }

 private:
  using core = allocator<Platform, Source, RingSlots>;

  static constexpr u64 largest = u64{max_pages} * page_bytes;
  static constexpr u32 held_bits = 20;  // for the size of any slab's block
  static constexpr u64 small_bytes = 1024;
  static constexpr u64 largest_doubled_bytes = u64{size_class::tiny_count} * min_alignment / 2;

  LANEMALLOC_INLINE malloc_family(heap_handle heap, u64 caller) : heap_(heap), caller_(caller) {}

  [[nodiscard]] LANEMALLOC_INLINE heap_map map() const { return heap_.map(); }

  [[nodiscard]] LANEMALLOC_INLINE void* reject(heap_error_kind kind, u64 bytes,
                                               u64 argument) const {
    error_recorder<Platform, Source>::reject(map(), kind, bytes, argument);
    return nullptr;
  }

  [[nodiscard]] LANEMALLOC_OUTLINE static void* realloc_other(heap_handle heap, u64 caller,
                                                              void* block, u64 bytes) {
    return malloc_family(heap, caller).resize_or_move(block, bytes);
  }

  // The wave is taken first, so that lanes whose allocations part them still copy together.
  [[nodiscard]] LANEMALLOC_INLINE void* resize_or_move(void* block, u64 bytes) const {
    const auto lanes = wave<Platform>::active(map().key());
    const block_place place = block_finder<Platform>(map(), block).place();
    const u64 held = usable_size(block, place);
    force_to_stack(lanes, block, bytes, place, held);
    void* const next = held == 0 ? nullptr : resize_or_allocate(block, place, held, bytes);
    const bool moves = next != nullptr && next != block;
    fill_blocks(lanes, next, block, moves ? min_of(held, bytes) : 0);
    // If it is not a live block, free() reports the error.
    if (moves || held == 0) free(block);
    return moves ? with_trailer(next, bytes) : next;
  }

  // Returns `block` if it stays. In a checked heap a block always moves if it can, which exposes
  // pointers to the old one.
  [[nodiscard]] LANEMALLOC_INLINE void* resize_or_allocate(void* const& block,
                                                           const block_place& place,
                                                           const u64& held,
                                                           const u64& bytes) const {
    const bool may_resize = !heap_.is_checked();
    const bool can_stay = bytes <= held;
    // A run tries twice to grow in place: a failed malloc reclaims idle slabs that may block it.
    bool is_last = !may_resize || !place.is_run() || can_stay;
    force_to_stack(is_last);
    LANEMALLOC_NO_UNROLL
    for (;; is_last = true) {
      if (may_resize && resize_in_place(place, held, request::for_bytes(bytes))) {
        if (place.is_run() && heap_.is_tracked()) {
          site_recorder<Platform>::note_resize(map(), block, held, block,
                                               held_bytes<Platform>(map(), block));
        }
        return block;
      }
      void* const moved = core::allocate(heap_, bytes, caller_, can_stay || !is_last);
      if (moved != nullptr || is_last) return moved == nullptr && can_stay ? block : moved;
    }
  }

  // Writes the trailer again, after narrowing moved a block's end or filling overwrote its canary.
  [[nodiscard]] LANEMALLOC_INLINE void* with_trailer(void* block, u64 bytes) const {
    if (heap_.is_checked() && block != nullptr) {
      guard<Platform, Source>::write_trailer(map(), block, max_of(bytes, u64{1}));
    }
    return block;
  }

  LANEMALLOC_INLINE static u32 whole_pages(u64 bytes) {
    return static_cast<u32>(bytes / page_bytes);
  }

  [[nodiscard]] LANEMALLOC_INLINE run_pool<Platform, Source> runs() const {
    return run_pool<Platform, Source>(map());
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 usable_size(const void* block, block_place place) const {
    const u64 held = held_bytes<Platform>(map(), place);
    return held != 0 && heap_.is_checked() ? guard<Platform, Source>::usable_size(block, held)
                                           : held;
  }

  // A block stays if it fits, unless it is over `small_bytes` and moving would free half.
  LANEMALLOC_INLINE static bool keeps_its_place(u64 held, u64 bytes) {
    return all_of(bytes <= held, any_of(held <= small_bytes, bytes > held / 2));
  }

  [[nodiscard]] LANEMALLOC_INLINE bool resize_in_place(block_place place, u64 held,
                                                       request wanted) const {
    if (!wanted.is_pending()) return false;
    if (place.is_run() && wanted.bytes() > page_bytes / 2) {
      return runs().resize(place.page, whole_pages(held),
                           static_cast<u32>(pages_for(wanted.bytes())));
    }
    return keeps_its_place(held, wanted.bytes());
  }

  heap_handle heap_;
  u64 caller_;
};

}  // namespace lanemalloc::detail
