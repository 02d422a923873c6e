// The platform of the allocator that is linked into a program.
//
// A lane that yields or sleeps drops out of its warp's convergence barriers, so the other lanes go
// on without it. CUDA's own malloc does neither, and ptxas relies on that: after a call through a
// pointer it may vote or shuffle with no test that the warp has met again. So this allocator spins
// where it would sleep, and yields.cpp takes out the yields that ptxas puts in.
#pragma once

#include <lanemalloc/platform/nvptx.hpp>

namespace lanemalloc::detail {

struct unyielding_platform : nvptx_platform {
  // A pause of zero does yield. Only a wait that has lasted too long makes one, since it may be for
  // a lane of the same warp, which would otherwise never run.
  LANEMALLOC_INLINE static void pause(u32 ns) {
    if (ns == 0) return nvptx_platform::pause(yield_ns);
    const u32 start = cycles();
    LANEMALLOC_NO_UNROLL
    while (cycles() - start < ns * cycles_per_ns) {
    }
  }

 private:
  static constexpr u32 cycles_per_ns = 2;  // no card is much faster
  static constexpr u32 yield_ns = 10'000;

  LANEMALLOC_INLINE static u32 cycles() {
    u32 now = 0;  // NOLINT(misc-const-correctness): the check does not see into asm
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
    return now;
  }
};

}  // namespace lanemalloc::detail
