#include "diagnostics/site_reader.hpp"

#include <algorithm>
#include <cstddef>

namespace lanemalloc::detail {

std::vector<site_event> site_reader::refresh() {
  driver_->copy_from_device(keys_.data(), table_ + offsetof(site_table, keys),
                            sizeof(site_table::keys));
  used_sites_.clear();
  u32 next_group = 0;
  for (u32 site = other_sites; site < site_count; ++site) {
    if (keys_[site] == 0) continue;
    used_sites_.push_back(site);
    if (site / sites_per_stripe < next_group) continue;
    next_group = (site / sites_per_stripe) + 1;
    const std::size_t first = std::size_t{next_group - 1} * counters_per_group;
    driver_->copy_from_device(
        &counters_[first],
        table_ + offsetof(site_table, counters) + (first * sizeof(site_counters)),
        counters_per_group * sizeof(site_counters));
  }
  return read_events();
}

std::vector<site_event> site_reader::read_events() {
  u64 end = 0;
  driver_->copy_from_device(&end, table_ + offsetof(site_table, logged_events), sizeof end);
  u64 ordinal = std::max(read_events_, end - std::min<u64>(end, site_log_events));
  read_events_ = end;

  std::vector<site_event> events;
  while (ordinal < end) {
    const u64 first = ordinal % site_log_events;
    std::vector<site_event> copied(std::min(end - ordinal, site_log_events - first));
    driver_->copy_from_device(copied.data(),
                              table_ + offsetof(site_table, log) + (first * sizeof(site_event)),
                              copied.size() * sizeof(site_event));
    for (const site_event& each : copied) {
      const bool is_whole = each.seal == each.seal_for(ordinal++);
      if (is_whole && static_cast<u32>(each.origin) < site_counter_count) events.push_back(each);
    }
  }
  return events;
}

site_counters site_reader::sum(u32 site) const {
  site_counters all{};
  for (u32 stripe = 0; stripe < site_stripes; ++stripe) {
    const site_counters& each = counters_[counters_place(site, stripe)];
    all.blocks += each.blocks;
    all.bytes += each.bytes;
    all.freed_blocks += each.freed_blocks;
    all.freed_bytes += each.freed_bytes;
    all.short_lived_blocks += each.short_lived_blocks;
    all.failures += each.failures;
  }
  return all;
}

}  // namespace lanemalloc::detail
