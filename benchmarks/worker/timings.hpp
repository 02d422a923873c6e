// The times of a workload's rounds, in microseconds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace bench {

class timings {
 public:
  void add(double time) { times_.push_back(time); }
  std::uint32_t count() const { return static_cast<std::uint32_t>(times_.size()); }
  double first() const { return times_.front(); }
  // The first round is cold, and in some allocators a thousand times as slow. So these two leave it
  // out, and the median has it only if there is no other.
  double warm_sum() const { return count() == 0 ? 0 : std::accumulate(warm(), times_.end(), 0.0); }
  double median() const {
    std::vector<double> sorted(count() == 1 ? times_.begin() : warm(), times_.end());
    std::sort(sorted.begin(), sorted.end());
    return sorted[sorted.size() / 2];
  }

 private:
  std::vector<double>::const_iterator warm() const { return times_.begin() + 1; }

  std::vector<double> times_;
};

// A slow allocator gets no more rounds once its warm ones have taken this long.
constexpr double patience_us = 500'000;

}  // namespace bench
