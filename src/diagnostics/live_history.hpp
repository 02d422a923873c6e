// Rebuilds a heap's live bytes over time from its events, however short its kernels are.
#pragma once

#include <cstdint>
#include <lanemalloc/core/layout/site_table.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "diagnostics/site_reader.hpp"
#include "diagnostics/timeline.hpp"

namespace lanemalloc::detail {

class live_history {
 public:
  explicit live_history(int device) : device_(device) {}

  // Follows a refresh of `sites`, which gave `events`. `now` has the heap's other figures.
  //
  // An event has what its counters held before its epoch. What they held after it is in their next
  // event, or else in the counters, once the epoch is over. So each call takes in the events of the
  // one before, and calls must be over a tick apart.
  void add(const site_reader& sites, std::vector<site_event> events, const timeline_point& now);

  [[nodiscard]] const timeline& live() const { return timeline_; }
  [[nodiscard]] const kernel_spans& kernels() const { return kernels_; }
  [[nodiscard]] const timeline_point& peak() const { return peak_; }
  [[nodiscard]] std::uint64_t bytes_at_peak(u32 site) const;

 private:
  void replay(const site_reader& sites, const std::vector<site_event>& later);
  void set(u32 place, u64 live_bytes);
  void add_point(std::int64_t time);
  void mark_kernel(const site_event& event, std::int64_t time);

  int device_;
  std::vector<site_event> pending_;
  timeline_point pending_figures_;
  std::optional<std::int64_t> clock_offset_;  // from the device's time to the profile's

  // Signed, since the stripes of a site are not updated at once.
  std::vector<std::int64_t> by_place_ = std::vector<std::int64_t>(site_counter_count);
  std::vector<std::int64_t> by_site_ = std::vector<std::int64_t>(site_count);
  std::vector<std::int64_t> by_site_at_peak_ = by_site_;
  std::int64_t total_ = 0;
  std::int64_t time_ = 0;

  timeline_point peak_;
  timeline timeline_;
  kernel_spans kernels_;
  std::unordered_map<u64, std::string> kernel_names_;  // by caller
};

}  // namespace lanemalloc::detail
