// Which blocks of a slab are live. The bitmap alone decides who owns a block.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

template <class Platform>
class block_bitmap {
 public:
  struct release_result {
    bool was_live;  // the caller's own block
    u32 freed;      // how many of the slab's credits the caller must return, for itself and others
  };

  LANEMALLOC_INLINE explicit block_bitmap(heap_map map) : map_(map) {}

  // Turns a credit into a block, and returns its index. The credit guarantees that a bit is clear,
  // so a lane tries again only because another has got its block.
  [[nodiscard]] LANEMALLOC_INLINE u32 claim(wave<Platform> lanes, bool wants, u32 slab,
                                            size_class of, u32 index) const {
    for (;;) {
      const share shared = share_word(lanes, wants, slab, index);
      u64 old = 0;
      if (wants && shared.leader == Platform::lane()) {
        // Pairs with the release of the block's last owner.
        old = Platform::fetch_or(word(slab, index), shared.bits, order::acquire);
      }
      old = lanes.shuffle(old, shared.leader);
      wants = wants && (old & bit_at(index)) != 0;
      if (!lanes.any(wants)) break;
      index = choose_again(lanes, wants, slab, of, index, old | shared.bits);
    }
    lanes.sync();
    return index;
  }

  // Needs a release fence since the last use of any of the wave's blocks.
  [[nodiscard]] LANEMALLOC_INLINE release_result release(wave<Platform> lanes, bool holds, u32 slab,
                                                         u32 index) const {
    const share shared = share_word(lanes, holds, slab, index);
    u64 cleared = 0;
    if (holds && shared.leader == Platform::lane()) {
      cleared = Platform::fetch_and(word(slab, index), ~shared.bits, order::fenced) & shared.bits;
    }
    return {(lanes.shuffle(cleared, shared.leader) & bit_at(index)) != 0, count_bits(cleared)};
  }

  [[nodiscard]] LANEMALLOC_INLINE bool is_live(u32 slab, u32 index) const {
    return (Platform::load(word(slab, index), order::relaxed) & bit_at(index)) != 0;
  }

 private:
  static constexpr u32 words_per_slab = max_blocks_per_slab / 64;
  static constexpr u32 no_key = ~0U;

  // One atomic operation on behalf of several lanes.
  struct share {
    u32 leader;
    u64 bits;
  };

  [[nodiscard]] LANEMALLOC_INLINE u64* word(u32 slab, u32 index) const {
    return &map_.record(slab)->bitmap[index / 64];
  }

  LANEMALLOC_INLINE static u32 word_key(bool takes_part, u32 slab, u32 index) {
    return takes_part ? (slab * words_per_slab) + (index / 64) : no_key;
  }

  // Groups the lanes by word, a word in each step, and stops once they turn out to be scattered.
  // Lanes that name the same bit stay apart, so that the word itself picks one of them.
  LANEMALLOC_INLINE static share share_word(wave<Platform> lanes, bool takes_part, u32 slab,
                                            u32 index) {
    share shared{Platform::lane(), bit_at(index)};
    const u32 key = word_key(takes_part, slab, index);
    bool met_loner = false;
    for (auto rest = lanes.ballot(takes_part); (rest & (rest - 1)) != 0;) {
      const u32 leader = lowest_bit(rest);
      const bool is_member = key == lanes.shuffle(key, leader);
      const auto members = lanes.ballot(is_member);
      rest &= ~members;
      if (count_bits(members) == 1) {
        if (met_loner) break;
        met_loner = true;
        continue;
      }
      const u64 bits = lanes.reduce_or(is_member ? bit_at(index) : 0);
      if (is_member && count_bits(bits) == count_bits(members)) shared = {leader, bits};
    }
    return shared;
  }

  // Lanes that missed in one word share out what it has left, and the rest move on to later words.
  [[nodiscard]] LANEMALLOC_INLINE u32 choose_again(wave<Platform> lanes, bool wants, u32 slab,
                                                   size_class of, u32 index, u64 live) const {
    const auto rivals = lanes.match(word_key(wants, slab, index));
    // The same for rivals, and different for other waves that missed in this word.
    const u32 offset = lanes.shuffle(index, lowest_bit(rivals));
    if (!wants) return index;

    const u32 capacity = of.capacity();
    u32 rank = wave<Platform>::rank_in(rivals);
    for (u32 first = index / 64 * 64;;) {
      const u64 vacant = ~live & low_bits(capacity - first);
      const u32 count = count_bits(vacant);
      if (rank < count) return first + select_bit(vacant, (rank + offset) % count);
      rank -= count;
      first = first + 64 < capacity ? first + 64 : 0;
      live = Platform::load(word(slab, first), order::relaxed);
    }
  }

  heap_map map_;
};

}  // namespace lanemalloc::detail
