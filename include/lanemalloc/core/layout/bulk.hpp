// Copying and clearing blocks.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// The unit of copying. Every block is a whole number of these, and may hold objects of any type.
struct alignas(min_alignment) chunk {
  unsigned char bytes[min_alignment];
};

// A lane's steps are short, and a GPU multiplies 32 bits in fewer registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

// Loads a word from each of `places` chunks, `step` apart, and returns zero. That brings them all
// into the nearest cache in the time of one load, with a quarter of the registers that they fill.
template <u32 Places>
LANEMALLOC_INLINE u64 touch([[maybe_unused]] const chunk* first, [[maybe_unused]] u32 step) {
  u32 all = 0;
#ifdef LANEMALLOC_NVPTX
  for (u32 place = 0; place < Places; ++place) {
    u32 word = 0;  // NOLINT(misc-const-correctness): the check does not see into asm
    asm volatile("ld.ca.b32 %0, [%1];" : "=r"(word) : "l"(first + (place * step)) : "memory");
    all |= word;
  }
#endif
  // The assembler would drop the loads if it could tell that this is zero.
  return all & opaque(reinterpret_cast<u64>(first)) % alignof(chunk);
}

// Copies the chunks `first`, `first + stride` and so on. A lane that `IsAlone` waits for each of
// its instructions, so it gets constant offsets and no inner loop.
template <bool IsAlone>
LANEMALLOC_OUTLINE void copy_chunks(chunk* to, const chunk* from, u64 count, u32 first,
                                    u32 stride) {
  if (IsAlone) first = 0;
  if (IsAlone) stride = 1;
  // The cache fetches two chunks at a time, so this many places cover twice as many for each lane.
  constexpr u32 places = 12;
  to += first;
  from += first;
  LANEMALLOC_NO_UNROLL
  for (; count >= u64{2} * places * stride; count = opaque(count - (u64{2} * places * stride))) {
    from += touch<places>(from + first, 2 * stride);
    constexpr u32 unrolled = IsAlone ? places : 1;
    LANEMALLOC_NO_UNROLL
    for (u32 place = 0; place < places; place += unrolled) {
      for (u32 pair = 0; pair < unrolled; ++pair, to += 2 * stride, from += 2 * stride) {
        const chunk loaded[] = {from[0], from[stride]};
        to[0] = loaded[0];
        to[stride] = loaded[1];
      }
    }
  }
  LANEMALLOC_NO_UNROLL
  for (u32 index = 0; first + index < count; index += stride) to[index] = from[index];
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

// Writes the chunks `first`, `first + stride` and so on, from `from` or, if that is null, zeros.
LANEMALLOC_INLINE void fill_chunks(chunk* to, const chunk* from, u64 count, u32 first, u32 stride) {
  if (from == nullptr) {
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a null `to` comes with no chunks.
    for (u64 index = first; index < count; index += stride) to[index] = chunk{};
  } else if (stride == 1) {
    copy_chunks<true>(to, from, count, first, stride);
  } else {
    copy_chunks<false>(to, from, count, first, stride);
  }
}

// Fills `bytes` of each lane's block, rounded up to whole chunks. The wave does long blocks
// together, one after another, so that its accesses coalesce and no lane is left with a long tail.
// A block is long if it keeps every lane busy, and so takes no more steps that way.
template <class Platform>
LANEMALLOC_INLINE void fill_blocks(wave<Platform> lanes, void* to, const void* from, u64 bytes) {
  const u64 count = round_up(bytes, sizeof(chunk)) / sizeof(chunk);
  const bool is_long = count >= lanes.size();
  auto rest = lanes.ballot(is_long);
  if (!is_long) fill_chunks(static_cast<chunk*>(to), static_cast<const chunk*>(from), count, 0, 1);
  lanes.sync();
  if (rest == 0) return;
  for (; rest != 0; rest &= rest - 1) {
    const u32 owner = lowest_bit(rest);
    const u64 target = lanes.shuffle(reinterpret_cast<u64>(to), owner);
    const u64 origin = lanes.shuffle(reinterpret_cast<u64>(from), owner);
    fill_chunks(reinterpret_cast<chunk*>(target), reinterpret_cast<const chunk*>(origin),
                lanes.shuffle(count, owner), lanes.rank(), lanes.size());
  }
  lanes.sync();
}

template <class Platform>
LANEMALLOC_OUTLINE void copy_long_blocks(wave<Platform> lanes, void* to, const void* from,
                                         u32 bytes) {
  fill_blocks(lanes, to, from, bytes);
}

// fill_blocks() for blocks of slabs, which are mostly so short that a plain loop is quickest.
template <class Platform>
LANEMALLOC_INLINE void copy_blocks(wave<Platform> lanes, void* to, const void* from, u32 bytes) {
  constexpr u32 longest_short_bytes = 512;
  if (lanes.any(bytes > longest_short_bytes)) return copy_long_blocks(lanes, to, from, bytes);
  auto* const target = static_cast<chunk*>(to);
  const auto* const origin = static_cast<const chunk*>(from);
  const u32 count = bytes / u32{sizeof(chunk)};
  // The cache fetches two chunks at a time, so working from both ends overlaps two of its misses.
  LANEMALLOC_NO_UNROLL
  for (u32 index = 0; 2 * index < count; ++index) {
    const chunk loaded[] = {origin[index], origin[count - 1 - index]};
    target[index] = loaded[0];
    if ((2 * index) + 1 != count) target[count - 1 - index] = loaded[1];
  }
  lanes.sync();
}

}  // namespace lanemalloc::detail
