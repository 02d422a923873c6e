// The marks that a checked heap keeps in and behind each block:
//
//     | the bytes asked for | canary | ... | trailer |
//
// A freed block is filled with poison instead. The host reads all three too.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/report.hpp>

namespace lanemalloc::detail {

constexpr u32 guard_bytes = 16;  // the least that a request is padded by
constexpr u32 most_canary_bytes = 64;
constexpr u32 most_poison_bytes = 64 * 1024;
constexpr u64 canary_word = 0xcbcbcbcbcbcbcbcb;
constexpr u64 poison_word = 0xdfdfdfdfdfdfdfdf;  // no address, and far from any likely number

enum class block_status : unsigned char { live, quarantined, released };

// A checked block's last word: a 40-bit hash of its address and status, and its padding's length.
class trailer {
 public:
  LANEMALLOC_INLINE constexpr explicit trailer(u64 word) : word_(word) {}
  LANEMALLOC_INLINE constexpr trailer(u64 block, u32 padding, block_status status)
      : word_((hash(block + static_cast<u64>(status), padding) << padding_bits) | padding) {}

  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE constexpr u32 padding() const {
    return static_cast<u32>(word_) % (1U << padding_bits);
  }
  // Whether the block has this status. A damaged trailer matches none.
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool says(u64 block, block_status status) const {
    return word_ == trailer(block, padding(), status).word_;
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_freed(u64 block) const {
    return says(block, block_status::quarantined) || says(block, block_status::released);
  }
  [[nodiscard]] LANEMALLOC_INLINE constexpr bool is_whole(u64 block) const {
    return says(block, block_status::live) || is_freed(block);
  }
  // The size that was asked for. If the trailer is damaged, the most that it can have been.
  [[nodiscard]] LANEMALLOC_INLINE constexpr u64 asked_bytes(u64 block, u64 held) const {
    return held - (is_whole(block) && padding() < held ? padding() : guard_bytes);
  }

 private:
  static constexpr u32 padding_bits = 24;

  LANEMALLOC_INLINE static constexpr u64 hash(u64 key, u32 padding) {
    return (((key << 16) ^ ~u64{padding}) * 0x9e3779b97f4a7c15) >> padding_bits;
  }

  u64 word_;
};

// The words of a block that hold its canary. The first may begin with the program's own bytes.
struct canary_words {
  u64 first;
  u64 end;
  u64 own_bytes;  // their mask

  LANEMALLOC_INLINE constexpr canary_words(u64 asked, u64 held)
      : first(asked / 8),
        end(min_of(first + (most_canary_bytes / 8), (held / 8) - 1)),
        own_bytes(low_bits(static_cast<u32>(asked % 8) * 8)) {}
};

// The offset of the first byte that is not the canary's, or `unknown_bytes` if there is none.
// `words[n]` reads the block's n-th word.
template <class Words>
LANEMALLOC_INLINE u64 first_overrun(const Words& words, u64 asked, u64 held) {
  const canary_words canary(asked, held);
  LANEMALLOC_NO_UNROLL
  for (u64 index = canary.first; index < canary.end; ++index) {
    const u64 wrong =
        (words[index] ^ canary_word) & ~(index == canary.first ? canary.own_bytes : 0);
    if (wrong != 0) return (index * 8) + (lowest_bit(wrong) / 8);
  }
  return unknown_bytes;
}

// How many of a freed block's first bytes hold poison: a multiple of 16.
LANEMALLOC_INLINE constexpr u32 poisoned_bytes(u64 asked) {
  return static_cast<u32>(min_of(round_up(asked, 16), u64{most_poison_bytes}));
}

// The offset of the first of `bytes` bytes that is not poison, or `unknown_bytes`.
template <class Words>
LANEMALLOC_INLINE u64 first_unpoisoned(const Words& words, u32 bytes) {
  LANEMALLOC_NO_UNROLL
  for (u32 index = 0; index < bytes / 8; ++index) {
    const u64 wrong = words[index] ^ poison_word;
    if (wrong != 0) return (index * 8) + (lowest_bit(wrong) / 8);
  }
  return unknown_bytes;
}

}  // namespace lanemalloc::detail
