// Which threads allocate, what sizes they ask for, and what they write into their blocks.
#pragma once

#include <cstdint>

#include "workload.hpp"

namespace bench {

using word = unsigned long long;

// Totals over a whole process, in device memory.
struct tally {
  word nulls;
  word corrupt;
  word granted_bytes;
  word survivors;
  word survivor_bytes;
};

__device__ inline std::uint32_t thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__host__ __device__ inline bool takes_part(const shape& grid, std::uint32_t thread) {
  return thread < grid.threads && (grid.lanes >> (thread % 32) & 1) != 0;
}

// MurmurHash3's finalizer.
__host__ __device__ inline std::uint32_t scramble(std::uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * 0x85ebca6bU;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35U;
  return bits ^ (bits >> 16);
}

// A choice below `bound` that needs no division, which would show in the timed kernels.
__host__ __device__ inline std::uint32_t scale(std::uint32_t random, std::uint32_t bound) {
  return static_cast<std::uint32_t>(std::uint64_t{random} * bound >> 32);
}

// A size that depends only on its key, so that a later kernel can tell it again.
class size_picker {
 public:
  explicit size_picker(const shape& grid) : min_(grid.min_bytes), max_(grid.max_bytes) {
    while (std::uint64_t{min_} << doublings_ < max_) ++doublings_;
  }

  __host__ __device__ std::uint32_t operator()(std::uint32_t key) const {
    if (doublings_ == 0) return min_;
    const std::uint32_t random = scramble(key);
    const std::uint32_t low = min_ << scale(random, doublings_);
    const std::uint32_t width = low < max_ - low ? low : max_ - low;
    return low + scale(scramble(random), width) / 8 * 8;
  }

 private:
  std::uint32_t min_;
  std::uint32_t max_;
  std::uint32_t doublings_ = 0;
};

// Never zero, which fresh memory may hold already.
__device__ inline word mark_for(std::uint32_t key) { return word{key} << 32 | ~key; }

// Volatile, or the compiler would answer the check from a register and might drop the malloc.
__device__ inline void mark_ends(void* block, std::uint32_t bytes, std::uint32_t key) {
  auto* words = static_cast<volatile word*>(block);
  words[0] = mark_for(key);
  words[bytes / sizeof(word) - 1] = mark_for(key);
}

__device__ inline void check_ends(const void* block, std::uint32_t bytes, std::uint32_t key,
                                  tally* totals) {
  const auto* words = static_cast<const volatile word*>(block);
  if (words[0] != mark_for(key) || words[bytes / sizeof(word) - 1] != mark_for(key)) {
    atomicAdd(&totals->corrupt, word{1});
  }
}

}  // namespace bench
