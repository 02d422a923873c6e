// Which blocks of a slab are live. The bitmap alone decides who owns a block.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/division.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/reservation.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform>
class block_bitmap {
 public:
  struct release_result {
    bool was_live;  // of the caller's own block
    u32 freed;      // how many blocks the caller must return to the slab's count, for its peers too
  };

  LANEMALLOC_INLINE explicit block_bitmap(heap_map map) : map_(map) {}

  // In a new slab the n-th reserved block is block n. A lane group's bits are thus adjacent, and
  // the first lane in each word sets them all. Returns the clashes: bits that were already set.
  [[nodiscard]] LANEMALLOC_INLINE u32 claim_new(const reservation<Platform>& held) const {
    if (!sets_word(held)) return 0;
    const u32 index = held.rank();
    const u32 end = min_of(held.found.asked() + held.group_size(), held.found.reserved());
    const u32 bits = (wave<Platform>::is_solo ? 1 : below(end - index)) << (index % 32);
    return set(word(held.found.slab(), index), bits) & bits;
  }

  // After claim_new(), searches for a block for each lane that has one reserved but not claimed.
  [[nodiscard]] LANEMALLOC_INLINE static void* claim_rest(const reservation<Platform>& held) {
    const bool is_new = held.is_in_new_slab();
    const auto setters =
        held.lanes.ballot(sets_word(held)) & held.lane_group & wave<Platform>::up_to_own_bit();
    const u32 clashes =
        held.lanes.shuffle(held.clashes, is_new ? highest_bit(setters) : Platform::lane());
    const u32 capacity = held.block_class().capacity();
    u32 index = held.rank();
    const bool wants = is_new ? (clashes & bit(index)) != 0 : held.has_block();
    if (wants) {
      // In a partly used slab, start the lanes evenly spread. Any starting point is correct.
      const u32 spread = small_quotient(index * capacity, held.found.reserved());
      index = min_of(spread, capacity - 1);
    }
    unsigned char* const start = held.has_block() ? held.map.page(held.found.slab()) : nullptr;
    const u32 bytes = held.has_block() ? held.block_class().bytes() : 0;
    force_to_stack(start, bytes);
    index = search(held.lanes, wants, held.map.bitmap_word(held.found.slab(), 0), capacity, index);
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a null `start` comes with no bytes.
    return start + (u64{index} * bytes);
  }

  // Needs a release fence since the last use of any of the wave's blocks. They may be in different
  // heaps.
  [[nodiscard]] LANEMALLOC_INLINE release_result release(wave<Platform> lanes, bool holds, u32 slab,
                                                         u32 index) const {
    // Lanes share an operation if their bits lie in one word as they do in the wave, which is how a
    // wave gets them. Two lanes that free the same block thus do not, and the atomic finds it.
    const auto page_key = static_cast<u32>(reinterpret_cast<u64>(map_.page(slab)) / page_bytes);
    const u32 word_key = (index / 32 * 128) + (index % 32) - Platform::lane() + 64;
    const auto peers = lanes.match(page_key) & lanes.match(holds ? word_key : 0);
    u32 cleared = 0;
    if (holds && wave<Platform>::is_first_in(peers)) {
      const u32 bits = static_cast<u32>(peers >> Platform::lane()) << (index % 32);
      cleared = Platform::fetch_and(word(slab, index), ~bits, order::fenced) & bits;
    }
    return {(lanes.shuffle(cleared, lowest_bit(peers)) & bit(index)) != 0, count_bits(cleared)};
  }

 private:
  // Full words come in stretches, so a search takes long strides. This is a prime that divides no
  // slab's count of words, so a search still visits every word.
  static constexpr u32 word_stride = 53;

  LANEMALLOC_INLINE static u32 bit(u32 index) { return 1U << (index % 32); }
  // The lowest `count` bits, or all. Needs a count above 0.
  LANEMALLOC_INLINE static u32 below(u32 count) { return ~0U >> (32 - min_of(count, 32U)); }

  LANEMALLOC_INLINE static bool sets_word(const reservation<Platform>& held) {
    return held.is_in_new_slab() && (held.leads() || held.rank() % 32 == 0);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32* word(u32 slab, u32 index) const {
    return map_.bitmap_word(slab, index / 32);
  }

  // Pairs with the release of each block's last owner.
  [[nodiscard]] LANEMALLOC_INLINE static u32 set(u32* word, u32 bits) {
    return Platform::fetch_or(word, bits, order::acquire);
  }

  // Terminates: a reserved block guarantees a clear bit, and each retry means another lane won.
  [[nodiscard]] LANEMALLOC_INLINE static u32 search(wave<Platform> lanes, bool wants, u32* bitmap,
                                                    u32 capacity, u32 index) {
    do {
      index = choose(lanes, wants, bitmap, capacity, index);
      wants = wants && (set(bitmap + (index / 32), bit(index)) & bit(index)) != 0;
    } while (lanes.any(wants));
    lanes.sync();
    return index;
  }

  // Picks a block near `index` that looks free. Lanes in one word divide its clear bits, starting
  // at the first lane's index, and the lanes that are left over move on to other words.
  [[nodiscard]] LANEMALLOC_INLINE static u32 choose(wave<Platform> lanes, bool wants,
                                                    const u32* bitmap, u32 capacity, u32 index) {
    const auto word_id = static_cast<u32>(reinterpret_cast<u64>(bitmap + (index / 32)) / 4);
    const auto rivals = lanes.match(wants ? word_id % (1U << 31) : ~0U);
    const u32 earlier = bit(lanes.shuffle(index, lowest_bit(rivals))) - 1;
    u32 rank = wave<Platform>::rank_in(rivals);
    for (u32 first = index / 32 * 32; lanes.any(wants);) {
      if (!wants) continue;
      const u32 clear =
          ~Platform::load(bitmap + (first / 32), order::relaxed) & below(capacity - first);
      const u32 count = count_bits(clear);
      wants = rank >= count;
      if (wants) {
        rank -= count;
        const u32 words = (opaque(capacity) + 31) / 32;
        const u32 next = (first / 32) + word_stride;
        first = (next - (small_quotient(next, words) * words)) * 32;
      } else {
        rank += count_bits(clear & earlier);
        index = first + select_bit(clear, rank < count ? rank : rank - count);
      }
    }
    return index;
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
