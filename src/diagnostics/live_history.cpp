#include "diagnostics/live_history.hpp"

#include <algorithm>
#include <lanemalloc/heap.hpp>
#include <utility>

#include "diagnostics/call_site.hpp"

namespace lanemalloc::detail {
namespace {

u32 place_in(const site_event& event) { return static_cast<u32>(event.origin); }
u32 launch_in(const site_event& event) { return static_cast<u32>(event.origin >> 32); }
u32 epoch_in(const site_event& event) {
  return epoch_of(tick_at(event.nanoseconds), launch_in(event));
}
u64 live_in(const site_counters& each) { return each.bytes - each.freed_bytes; }

}  // namespace

void live_history::add(const site_reader& sites, std::vector<site_event> events,
                       const timeline_point& now) {
  replay(sites, events);
  if (!events.empty()) {
    // They all came between the last call and this one, which bounds the clocks' difference.
    const auto most = static_cast<std::int64_t>(now.time - events.back().nanoseconds);
    const auto least =
        static_cast<std::int64_t>(pending_figures_.time - events.front().nanoseconds);
    clock_offset_ = std::min(most, std::max(least, clock_offset_.value_or(most)));
  }
  pending_ = std::move(events);
  pending_figures_ = now;
}

void live_history::replay(const site_reader& sites, const std::vector<site_event>& later) {
  std::unordered_map<u32, u64> next;  // what the next event of each place has
  for (const site_event& each : later) next.try_emplace(place_in(each), each.live_bytes);
  const std::unordered_map<u32, u64> at_end = next;
  std::vector<u64> after(pending_.size());
  for (std::size_t index = pending_.size(); index-- != 0;) {
    const u32 place = place_in(pending_[index]);
    u64& following = next.try_emplace(place, live_in(sites.counters(place))).first->second;
    after[index] = std::exchange(following, pending_[index].live_bytes);
  }

  for (std::size_t index = 0; index < pending_.size(); ++index) {
    const site_event& event = pending_[index];
    time_ =
        std::max(time_, static_cast<std::int64_t>(event.nanoseconds + clock_offset_.value_or(0)));
    set(place_in(event), after[index]);
    mark_kernel(event, time_);
    if (index + 1 == pending_.size() || epoch_in(pending_[index + 1]) != epoch_in(event)) {
      add_point(time_);
    }
  }

  // This makes up for events that were lost.
  for (const u32 site : sites.used_sites()) {
    for (u32 stripe = 0; stripe < site_stripes; ++stripe) {
      const u32 place = counters_place(site, stripe);
      const auto found = at_end.find(place);
      set(place, found != at_end.end() ? found->second : live_in(sites.counters(place)));
    }
  }
  add_point(time_ = std::max(time_, pending_figures_.time));
}

void live_history::set(u32 place, u64 live_bytes) {
  const auto now = static_cast<std::int64_t>(live_bytes);
  const std::int64_t change = now - std::exchange(by_place_[place], now);
  by_site_[site_at(place)] += change;
  total_ += change;
}

void live_history::add_point(std::int64_t time) {
  timeline_point point = pending_figures_;
  // The first call has no figures from an earlier one.
  if (point.mapped_bytes == 0) return;
  point.time = time;
  point.live_bytes = std::max<std::int64_t>(total_, 0);
  timeline_.add(point);
  if (point.live_bytes <= peak_.live_bytes) return;
  peak_ = point;
  by_site_at_peak_ = by_site_;
}

void live_history::mark_kernel(const site_event& event, std::int64_t time) {
  if (device_ == host_device) return;
  const auto [known, is_new] = kernel_names_.try_emplace(event.caller);
  if (is_new) known->second = site_of(event.caller, device_).kernel;
  if (known->second.empty()) return;
  constexpr u64 tick_nanoseconds = u64{1} << tick_shift;
  const auto rest =
      static_cast<std::int64_t>(tick_nanoseconds - (event.nanoseconds % tick_nanoseconds));
  kernels_.add(known->second, launch_in(event), time, time + rest);
}

std::uint64_t live_history::bytes_at_peak(u32 site) const {
  return std::max<std::int64_t>(by_site_at_peak_[site], 0);
}

}  // namespace lanemalloc::detail
