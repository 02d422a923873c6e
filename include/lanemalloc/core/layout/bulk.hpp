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

// Writes the chunks `first`, `first + stride` and so on, from `from` or, if that is null, zeros.
LANEMALLOC_INLINE void fill_chunks(chunk* to, const chunk* from, u64 count, u32 first, u32 stride) {
  if (from == nullptr) {
    for (u64 index = first; index < count; index += stride) to[index] = chunk{};
  } else {
    for (u64 index = first; index < count; index += stride) to[index] = from[index];
  }
}

// Fills `bytes` of each lane's block, rounded up to whole chunks. The wave does long blocks
// together, one after another, so that its accesses coalesce and no lane is left with a long tail.
template <class Platform>
LANEMALLOC_INLINE void fill_blocks(wave<Platform> lanes, void* to, const void* from, u64 bytes) {
  const u64 count = round_up(bytes, sizeof(chunk)) / sizeof(chunk);
  const bool is_long = count >= lanes.size();
  if (!is_long) fill_chunks(static_cast<chunk*>(to), static_cast<const chunk*>(from), count, 0, 1);
  lanes.sync();
  for (auto rest = lanes.ballot(is_long); rest != 0; rest &= rest - 1) {
    const u32 owner = lowest_bit(rest);
    const u64 target = lanes.shuffle(reinterpret_cast<u64>(to), owner);
    const u64 origin = lanes.shuffle(reinterpret_cast<u64>(from), owner);
    fill_chunks(reinterpret_cast<chunk*>(target), reinterpret_cast<const chunk*>(origin),
                lanes.shuffle(count, owner), lanes.rank(), lanes.size());
  }
  lanes.sync();
}

}  // namespace lanemalloc::detail
