// The shuffles, votes and barriers of generated kernels. Each checks its own result.
#pragma once

#include "thread.cuh"

namespace generated {

INLINE unsigned lane() { return threadIdx.x % 32; }
// What any thread can work out that another has passed.
INLINE unsigned secret_of(unsigned thread_index, unsigned salt) {
  return mix((thread_index * 1000) + salt);
}

// Operations for all the lanes of `Self::mask()`.
template <class Self>
class lane_group {
 public:
  INLINE void shuffle(thread& t, unsigned salt) const {
    const unsigned from = next_lane();
    const unsigned got = __shfl_sync(lanes(), secret_of(lane(), salt), static_cast<int>(from));
    t.expect(got == secret_of(from, salt), wrong_collective);
  }

  INLINE void vote(thread& t, unsigned salt) const {
    const unsigned voters = mix(salt);
    const unsigned got = __ballot_sync(lanes(), static_cast<int>((voters >> lane()) & 1));
    t.expect(got == (voters & lanes()), wrong_collective);
  }

  // Each lane gets the next one's block.
  INLINE void pass_on(thread& t, block& held) const {
    const auto from = static_cast<int>(next_lane());
    __syncwarp(lanes());
    const u64 words = __shfl_sync(lanes(), reinterpret_cast<u64>(held.words), from);
    held = {reinterpret_cast<unsigned*>(words), __shfl_sync(lanes(), held.count, from),
            __shfl_sync(lanes(), held.tag, from)};
    check(t, held);
  }

 private:
  friend Self;
  lane_group() = default;

  [[nodiscard]] INLINE unsigned lanes() const { return static_cast<const Self*>(this)->mask(); }
  [[nodiscard]] INLINE unsigned next_lane() const {
    const unsigned later = lanes() & ~((2U << lane()) - 1);
    return __ffs(static_cast<int>(later != 0 ? later : lanes())) - 1;
  }
};

class some_lanes : public lane_group<some_lanes> {
 public:
  INLINE explicit some_lanes(unsigned mask) : mask_(mask) {}
  [[nodiscard]] INLINE unsigned mask() const { return mask_; }

 private:
  unsigned mask_;
};

// Its mask is a constant where the block is whole warps, as in most programs.
template <unsigned BlockThreads>
class whole_warp : public lane_group<whole_warp<BlockThreads>> {
 public:
  INLINE whole_warp() {}  // NOLINT(modernize-use-equals-default): it is for the device

  [[nodiscard]] INLINE unsigned mask() const {
    const bool is_whole = BlockThreads % 32 == 0 || threadIdx.x / 32 < BlockThreads / 32;
    return is_whole ? ~0U : (1U << (BlockThreads % 32)) - 1;
  }

  // The lanes that are on the caller's side.
  [[nodiscard]] INLINE some_lanes split(bool side) const {
    const unsigned yes = __ballot_sync(mask(), side ? 1 : 0);
    return some_lanes(side ? yes : mask() & ~yes);
  }
};

INLINE void count_in_block(thread& t, unsigned salt) {
  const unsigned wanted = mix(salt) % blockDim.x;
  const auto count = static_cast<unsigned>(__syncthreads_count(threadIdx.x < wanted ? 1 : 0));
  t.expect(count == wanted, wrong_collective);
}

// Each thread gets the block of one in another warp.
INLINE void pass_on_in_block(thread& t, shared_state& shared, block& held) {
  memcpy(shared.in_passing[threadIdx.x], &held, sizeof held);
  __syncthreads();
  memcpy(&held, shared.in_passing[(threadIdx.x + 37) % blockDim.x], sizeof held);
  __syncthreads();
  check(t, held);
}

}  // namespace generated
