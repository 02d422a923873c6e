// Bit arithmetic on 32-bit and 64-bit words.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// `lowest_bit` and `highest_bit` give the index of a set bit, and need a word that is not zero.
// NVIDIA's compiler lacks the builtins that all the others share.
#if defined(__CUDA_ARCH__) && (defined(__NVCC__) || defined(__CUDACC_RTC__))
LANEMALLOC_INLINE u32 count_bits(u32 word) { return static_cast<u32>(__popc(word)); }
LANEMALLOC_INLINE u32 count_bits(u64 word) { return static_cast<u32>(__popcll(word)); }
LANEMALLOC_INLINE u32 lowest_bit(u32 word) { return __ffs(static_cast<int>(word)) - 1; }
LANEMALLOC_INLINE u32 lowest_bit(u64 word) { return __ffsll(static_cast<long long>(word)) - 1; }
LANEMALLOC_INLINE u32 highest_bit(u32 word) {
  u32 index = 0;
  asm("bfind.u32 %0, %1;" : "=r"(index) : "r"(word));
  return index;
}
LANEMALLOC_INLINE u32 highest_bit(u64 word) { return 63 - __clzll(static_cast<long long>(word)); }
#else
LANEMALLOC_INLINE u32 count_bits(u32 word) { return static_cast<u32>(__builtin_popcount(word)); }
LANEMALLOC_INLINE u32 count_bits(u64 word) { return static_cast<u32>(__builtin_popcountll(word)); }
LANEMALLOC_INLINE u32 lowest_bit(u32 word) { return static_cast<u32>(__builtin_ctz(word)); }
LANEMALLOC_INLINE u32 lowest_bit(u64 word) { return static_cast<u32>(__builtin_ctzll(word)); }
LANEMALLOC_INLINE u32 highest_bit(u32 word) { return static_cast<u32>(31 - __builtin_clz(word)); }
LANEMALLOC_INLINE u32 highest_bit(u64 word) { return static_cast<u32>(63 - __builtin_clzll(word)); }
#endif

template <class T>
LANEMALLOC_INLINE constexpr T min_of(T a, T b) {
  return b < a ? b : a;
}

template <class T>
LANEMALLOC_INLINE constexpr T max_of(T a, T b) {
  return a < b ? b : a;
}

// && and || without branches, which cost a lone lane more than evaluating every term.
template <class... Terms>
LANEMALLOC_INLINE constexpr bool all_of(Terms... terms) {
  return (static_cast<u32>(terms) & ...) != 0;
}
template <class... Terms>
LANEMALLOC_INLINE constexpr bool any_of(Terms... terms) {
  return (static_cast<u32>(terms) | ...) != 0;
}

LANEMALLOC_INLINE constexpr bool is_power_of_two(u64 value) {
  return value != 0 && (value & (value - 1)) == 0;
}

LANEMALLOC_INLINE constexpr u32 log2_of(u32 power_of_two) {
  u32 exponent = 0;
  while (power_of_two >> exponent != 1) ++exponent;
  return exponent;
}

LANEMALLOC_INLINE constexpr u64 round_up(u64 value, u64 unit) {
  return (value + unit - 1) & ~(unit - 1);
}

LANEMALLOC_INLINE constexpr u64 bit_at(u32 index) { return u64{1} << (index % 64); }

LANEMALLOC_INLINE constexpr bool has_bit(u64 word, u32 index) {
  return ((word >> (index % 64)) & 1) != 0;
}

// The lowest `count` bits; all of them from 64 up.
LANEMALLOC_INLINE constexpr u64 low_bits(u32 count) {
  return count >= 64 ? ~u64{0} : bit_at(count) - 1;
}

// The index of the set bit that has `rank` set bits below it. Needs rank < count_bits(word).
LANEMALLOC_INLINE u32 select_bit(u32 word, u32 rank) {
  u32 index = 0;
  for (u32 width = 16; width != 0; width /= 2) {
    index += count_bits(word & ((1U << (index + width)) - 1)) <= rank ? width : 0;
  }
  return index;
}

LANEMALLOC_INLINE u32 select_bit(u64 word, u32 rank) {
  const u32 in_low_half = count_bits(static_cast<u32>(word));
  const u32 shift = rank < in_low_half ? 0 : 32;
  return shift +
         select_bit(static_cast<u32>(word >> shift), shift == 0 ? rank : rank - in_low_half);
}

// The bits of `word` at which `length` set bits in a row begin. Needs 1 <= length <= 64.
LANEMALLOC_INLINE constexpr u64 run_starts(u64 word, u32 length) {
  for (u32 proven = 1; proven < length;) {
    const u32 step = min_of(proven, length - proven);
    word &= word >> step;
    proven += step;
  }
  return word;
}

// Pseudo-random numbers, good enough to keep contenders apart.
class rng {
 public:
  LANEMALLOC_INLINE constexpr explicit rng(u32 seed) : state_(seed) {}

  // A number in [0, bound), or 0 if `bound` is.
  LANEMALLOC_INLINE constexpr u32 below(u32 bound) {
    state_ = ((state_ ^ (state_ >> 15)) * 0x9e3779b1U) + 0x7f4a7c15U;
    return static_cast<u32>((u64{state_} * bound) >> 32);
  }

 private:
  u32 state_;
};

}  // namespace lanemalloc::detail
