// Reads a heap's site_table from the host, beside whatever kernels are running.
#pragma once

#include <lanemalloc/core/layout/site_table.hpp>
#include <vector>

#include "driver/driver.hpp"

namespace lanemalloc::detail {

class site_reader {
 public:
  site_reader(driver& device, device_address table) : driver_(&device), table_(table) {}

  // Reads the counters, and then returns the events since the last call, oldest first. It leaves
  // out those that have been overwritten, or are still being written.
  std::vector<site_event> refresh();

  // These are as of the last refresh.
  [[nodiscard]] const std::vector<u32>& used_sites() const { return used_sites_; }
  [[nodiscard]] site_key key(u32 site) const { return site_key(keys_[site]); }
  [[nodiscard]] const site_counters& counters(u32 place) const { return counters_[place]; }
  // Over the site's stripes.
  [[nodiscard]] site_counters sum(u32 site) const;

 private:
  std::vector<site_event> read_events();

  driver* driver_;
  device_address table_;
  u64 read_events_ = 0;
  std::vector<u64> keys_ = std::vector<u64>(site_count);
  std::vector<u32> used_sites_;
  std::vector<site_counters> counters_ = std::vector<site_counters>(site_counter_count);
};

}  // namespace lanemalloc::detail
