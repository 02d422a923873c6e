// Decides when other pools are asked for their idle memory (cuda/pools.hpp).
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <lanemalloc/heap.hpp>

namespace lanemalloc::detail {

// Nobody knows what a kernel will ask for. So a release is due whenever others hold much of what
// the heap could use. A loop would pay for that at every launch, so releases have a budget of time.
// That holds only for a heap that has neither grown nor failed since the last one, and that has
// room both to double and to reach the size that the program gave CUDA's heap.
class release_schedule {
 public:
  using clock = std::chrono::steady_clock;

  // `reach` is what the heap has mapped, plus what is free of the device's `total`.
  [[nodiscard]] bool is_due(clock::time_point now, std::uint64_t reach, std::uint64_t total,
                            const heap_demand& heap, std::uint64_t nominal_bytes) const {
    if (reach >= heap.limit_bytes || total - std::min(total, reach) <= reach / 8) return false;
    const bool is_short = heap.failed_requests != failed_requests_ || heap.growths != growths_ ||
                          reach < std::max(2 * heap.mapped_bytes, nominal_bytes);
    return is_short || paid_at_ <= now + (first_budget * share);
  }

  void note_release(clock::time_point now, clock::duration cost, const heap_demand& heap) {
    paid_at_ = std::min(std::max(paid_at_, now), now + (first_budget * share)) + (cost * share);
    failed_requests_ = heap.failed_requests;
    growths_ = heap.growths;
  }

 private:
  // Releases may take a second, and from then on a 64th of the time.
  static constexpr std::chrono::seconds first_budget{1};
  static constexpr int share = 64;

  clock::time_point paid_at_;  // when the budget will be whole again
  std::uint64_t failed_requests_ = 0;
  std::uint64_t growths_ = 0;
};

}  // namespace lanemalloc::detail
