// The most requested bytes that a kernel holds at once.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "blocks.cuh"

namespace bench {

struct live_count {
  word bytes;
  word peak_bytes;
};

// A block counts from after its malloc until before its free, so the peak is never too high.
class live_gauge {
 public:
  explicit live_gauge(live_count* count) : count_(count) {}

  __device__ void add(std::uint32_t bytes) const { move(bytes); }
  __device__ void remove(std::uint32_t bytes) const { move(-word{bytes}); }

 private:
  // One atomic for a warp: one for each lane would leave the kernel doing little else.
  __device__ void move(word change) const {
    const auto callers = cooperative_groups::coalesced_threads();
    const word sum = cooperative_groups::reduce(callers, change, cooperative_groups::plus<word>());
    if (callers.thread_rank() == 0) {
      atomicMax(&count_->peak_bytes, atomicAdd(&count_->bytes, sum) + sum);
    }
    // No lane may go on to take its block off the gauge, or to free it, before this has landed.
    callers.sync();
  }

  live_count* count_;
};

// For timed rounds. As a type of its own, it costs their kernels no branch and no register.
struct no_gauge {
  __device__ void add(std::uint32_t /*bytes*/) const {}
  __device__ void remove(std::uint32_t /*bytes*/) const {}
};

}  // namespace bench
