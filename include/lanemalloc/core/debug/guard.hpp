// A checked heap's checks: writes each block's canary and trailer, and verifies them on free.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/debug/error_recorder.hpp>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/debug/trailer.hpp>
#include <lanemalloc/core/layout/block_place.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// To the allocator a quarantined block is still live, so its bitmap cannot find a double free. The
// trailer does: its status changes only by compare-and-exchange, which one lane wins. A block's
// memory is read only after the metadata has shown it to be live, and so mapped.
template <class Platform, class Source>
class guard {
 public:
  LANEMALLOC_INLINE explicit guard(heap_map map) : map_(map) {}

  // The caller owns `block`, which is at least `guard_bytes` longer than `asked`.
  LANEMALLOC_OUTLINE static void write_trailer(heap_map map, void* block, u64 asked) {
    const u64 held = held_bytes<Platform>(map, block);
    auto* const words = static_cast<u64*>(block);
    const canary_words canary(asked, held);
    words[canary.first] =
        (words[canary.first] & canary.own_bytes) | (canary_word & ~canary.own_bytes);
    LANEMALLOC_NO_UNROLL
    for (u64 index = canary.first + 1; index < canary.end; ++index) words[index] = canary_word;
    const trailer fresh(address_of(block), static_cast<u32>(held - asked), block_status::live);
    Platform::store(trailer_word(address_of(block), held), fresh.word(), order::relaxed);
  }

  // The size asked for, of a block that the allocator counts as live. Zero if it is quarantined.
  [[nodiscard]] LANEMALLOC_INLINE static u64 usable_size(const void* block, u64 held) {
    const trailer found = trailer_of(address_of(block), held);
    return found.is_freed(address_of(block)) ? 0 : found.asked_bytes(address_of(block), held);
  }

  // Checks, poisons and quarantines `freed`. Returns the block to free in its place, if any.
  [[nodiscard]] LANEMALLOC_INLINE void* exchange(wave<Platform> lanes, void* freed) const {
    const u64 held = held_bytes<Platform>(map_, freed);
    force_to_stack(*this, lanes, freed, held);
    const u64 asked = held == 0 ? 0 : check_and_mark_freed(map_, address_of(freed), held);
    const u64 block = asked == 0 ? 0 : address_of(freed);
    force_to_stack(block);
    poison(lanes, block, poisoned_bytes(asked));
    void* const leaving =
        leave_quarantine(map_, lanes, quarantine<Platform>(map_).admit(lanes, block, held));
    // An address that is not a block goes on to the deallocator, which reports it.
    return held == 0 ? freed : leaving;
  }

  // Checks the poison of an evicted block, which may be zero. Returns it if it is safe to free.
  [[nodiscard]] LANEMALLOC_INLINE static void* leave_quarantine(heap_map map, wave<Platform> lanes,
                                                                u64 block) {
    const u64 held = held_bytes<Platform>(map, pointer_to(block));
    u64 asked = 0;
    u64 damage = unknown_bytes;
    force_to_stack(map, block, asked, damage);
    if (held != 0) {
      const trailer found = trailer_of(block, held);
      // A block with a damaged trailer may have been quarantined twice, so it is never reused.
      if (found.says(block, block_status::quarantined) &&
          advance(block, held, found, found.padding(), block_status::released)) {
        asked = held - found.padding();
      } else {
        damage = held - sizeof(u64);
      }
    }
    if (is_written(lanes, block, poisoned_bytes(asked))) {
      damage = first_unpoisoned(words_of(block), poisoned_bytes(asked));
    }
    if (damage != unknown_bytes) {
      error_recorder<Platform, Source>::note(map, {heap_error_kind::write_after_free, block,
                                                   asked == 0 ? unknown_bytes : asked, damage});
    }
    return asked == 0 ? nullptr : pointer_to(block);
  }

 private:
  struct alignas(16) word_pair {
    u64 low;
    u64 high;
  };

  LANEMALLOC_INLINE static u64 address_of(const void* block) {
    return reinterpret_cast<u64>(block);
  }
  LANEMALLOC_INLINE static void* pointer_to(u64 block) { return reinterpret_cast<void*>(block); }
  LANEMALLOC_INLINE static u64* words_of(u64 block) { return reinterpret_cast<u64*>(block); }
  LANEMALLOC_INLINE static u64* trailer_word(u64 block, u64 held) {
    return words_of(block + held) - 1;
  }

  LANEMALLOC_INLINE static trailer trailer_of(u64 block, u64 held) {
    return trailer(Platform::load(trailer_word(block, held), order::relaxed));
  }

  // Relaxed: it only picks a winner. The quarantine and the allocator order the block's contents.
  LANEMALLOC_INLINE static bool advance(u64 block, u64 held, trailer found, u32 padding,
                                        block_status next) {
    return Platform::compare_exchange(trailer_word(block, held), found.word(),
                                      trailer(block, padding, next).word(),
                                      order::relaxed) == found.word();
  }

  // Returns the bytes that were asked for, or zero if the block has been freed already.
  [[nodiscard]] LANEMALLOC_INLINE static u64 check_and_mark_freed(heap_map map, u64 block,
                                                                  u64 held) {
    force_to_stack(map, block, held);
    const trailer found = trailer_of(block, held);
    const u64 asked = found.asked_bytes(block, held);
    const bool is_first =
        !found.is_freed(block) &&
        advance(block, held, found, static_cast<u32>(held - asked), block_status::quarantined);
    heap_error problem{heap_error_kind::double_free, block, asked, 0};
    if (is_first) {
      problem = {heap_error_kind::overrun, block, unknown_bytes, held - sizeof(u64)};
      if (found.says(block, block_status::live)) {
        problem = {heap_error_kind::overrun, block, asked,
                   first_overrun(words_of(block), asked, held)};
      }
    }
    const u64 result = is_first ? asked : 0;
    force_to_stack(result);
    if (problem.offset != unknown_bytes) error_recorder<Platform, Source>::note(map, problem);
    return result;
  }

  LANEMALLOC_OUTLINE static void poison(wave<Platform> lanes, u64 block, u32 bytes) {
    (void)for_each_pair(lanes, block, bytes, [](word_pair& pair) {
      pair = {poison_word, poison_word};
      return false;
    });
  }

  [[nodiscard]] LANEMALLOC_OUTLINE static bool is_written(wave<Platform> lanes, u64 block,
                                                          u32 bytes) {
    return for_each_pair(lanes, block, bytes, [](const word_pair& pair) {
      return ((pair.low ^ poison_word) | (pair.high ^ poison_word)) != 0;
    });
  }

  // Says whether `visit` returned true for any of the first `bytes` of the lane's block. As in
  // fill_blocks(), the wave does long blocks together.
  template <class Visit>
  [[nodiscard]] LANEMALLOC_INLINE static bool for_each_pair(wave<Platform> lanes, u64 block,
                                                            u32 bytes, Visit visit) {
    const auto scan = [visit](u64 start, u32 count, u32 first, u32 stride) {
      bool found = false;
      LANEMALLOC_NO_UNROLL
      for (u32 index = first; index < count; index += stride) {
        if (visit(reinterpret_cast<word_pair*>(start)[opaque(index)])) found = true;
      }
      return found;
    };
    const u32 count = bytes / u32{sizeof(word_pair)};
    const bool is_long = count >= lanes.size();
    bool found = !is_long && scan(block, count, 0, 1);
    lanes.sync();
    for (auto rest = lanes.ballot(is_long); rest != 0; rest &= rest - 1) {
      const u32 owner = lowest_bit(rest);
      const u64 start = lanes.shuffle(block, owner);
      const bool any =
          lanes.any(scan(start, lanes.shuffle(count, owner), lanes.rank(), lanes.size()));
      if (owner == Platform::lane()) found = any;
    }
    lanes.sync();
    return found;
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
