// The kernels that run between the timed ones. All of a batch is marked before any is checked, so
// two blocks that overlap cannot both pass.
#pragma once

#include "blocks.cuh"

namespace bench {

enum class coverage { ends, whole };

static __global__ void mark_batch(shape grid, size_picker size_of, std::uint32_t first_key,
                                  void* const* blocks, coverage extent, tally* totals) {
  const std::uint32_t thread = thread_index();
  if (!takes_part(grid, thread)) return;
  if (blocks[thread] == nullptr) {
    atomicAdd(&totals->nulls, word{1});
    return;
  }
  const std::uint32_t key = first_key + thread;
  const std::uint32_t bytes = size_of(key);
  atomicAdd(&totals->granted_bytes, word{bytes});
  mark_ends(blocks[thread], bytes, key);
  if (extent == coverage::ends) return;
  // Blocks are 16-byte aligned, so any two that overlap share one of these words.
  auto* words = static_cast<word*>(blocks[thread]);
  for (std::uint32_t i = 0; i < bytes / sizeof(word); i += 2) words[i] = mark_for(key);
}

static __global__ void check_batch(shape grid, size_picker size_of, std::uint32_t first_key,
                                   void* const* blocks, coverage extent, tally* totals) {
  const std::uint32_t thread = thread_index();
  if (!takes_part(grid, thread) || blocks[thread] == nullptr) return;
  const std::uint32_t key = first_key + thread;
  const std::uint32_t bytes = size_of(key);
  word differences = 0;
  if (extent == coverage::whole) {
    const auto* words = static_cast<const word*>(blocks[thread]);
    for (std::uint32_t i = 0; i < bytes / sizeof(word); i += 2) {
      differences |= words[i] ^ mark_for(key);
    }
  }
  if (differences != 0) {
    atomicAdd(&totals->corrupt, word{1});
  } else {
    check_ends(blocks[thread], bytes, key, totals);
  }
}

struct survivor {
  void* block;
  std::uint32_t key;
};

// Takes one block in `grid.keep` out of the batch for good. `room` is the length of `kept`.
static __global__ void keep_some(shape grid, size_picker size_of, std::uint32_t first_key,
                                 void** blocks, survivor* kept, word room, tally* totals) {
  const std::uint32_t thread = thread_index();
  const std::uint32_t key = first_key + thread;
  if (!takes_part(grid, thread) || blocks[thread] == nullptr) return;
  // The key is inverted so that the choice is independent of the block's size.
  if (scale(scramble(~key), grid.keep) != 0) return;
  const word place = atomicAdd(&totals->survivors, word{1});
  if (place >= room) return;
  kept[place] = {blocks[thread], key};
  blocks[thread] = nullptr;
  atomicAdd(&totals->survivor_bytes, word{size_of(key)});
}

static __global__ void check_survivors(size_picker size_of, const survivor* kept, word room,
                                       tally* totals) {
  for (word i = thread_index(); i < room; i += word{gridDim.x} * blockDim.x) {
    if (kept[i].block != nullptr) {
      check_ends(kept[i].block, size_of(kept[i].key), kept[i].key, totals);
    }
  }
}

}  // namespace bench
