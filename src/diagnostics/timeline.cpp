#include "diagnostics/timeline.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace lanemalloc::detail {

void timeline::add(const timeline_point& point) {
  const auto figures = [](const timeline_point& of) {
    return std::tie(of.live_bytes, of.mapped_bytes, of.growths, of.trims);
  };
  if (!points_.empty() && figures(points_.back()) == figures(point)) return;
  merge(point);
  while (points_.size() > most_timeline_entries) {
    stretch_ *= 2;
    for (const timeline_point& each : std::exchange(points_, {})) merge(each);
  }
}

void timeline::merge(const timeline_point& point) {
  if (points_.size() < 2 || points_.end()[-2].time / stretch_ != point.time / stretch_) {
    points_.push_back(point);
    return;
  }
  timeline_point& highest = points_.end()[-2];
  const timeline_point last = std::exchange(points_.back(), point);
  const std::uint64_t mapped = std::max(highest.mapped_bytes, last.mapped_bytes);
  if (last.live_bytes > highest.live_bytes) highest = last;
  highest.mapped_bytes = mapped;
}

void kernel_spans::add(const std::string& kernel, std::uint32_t launch, std::int64_t time,
                       std::int64_t until) {
  auto& [name, own] = *by_kernel_.try_emplace(kernel).first;
  const bool has_span = own.span < spans_.size();
  const bool is_new_launch = !has_span || own.launch != launch;
  // One launch most likely ends where the next begins.
  if (is_new_launch && previous_ != nullptr && previous_->span < spans_.size()) {
    std::int64_t& end = spans_[previous_->span].end;
    end = std::max(previous_time_, std::min(end, time));
  }
  if (is_new_launch && (!has_span || time - spans_[own.span].end >= gap_)) {
    own.span = spans_.size();
    spans_.push_back({.name = &name, .begin = time, .end = time, .launches = 0});
  }
  spans_[own.span].end = until;
  spans_[own.span].launches += is_new_launch ? 1 : 0;
  own.launch = launch;
  previous_ = &own;
  previous_time_ = time;
  if (spans_.size() > most_timeline_entries) coarsen(time);
}

void kernel_spans::coarsen(std::int64_t now) {
  while (spans_.size() > most_timeline_entries / 2 && gap_ <= now) {
    gap_ = std::max<std::int64_t>(2 * gap_, 1000);
    for (auto& [name, own] : by_kernel_) own.span = latest().span;
    for (const kernel_span& each : std::exchange(spans_, {})) {
      std::size_t& own = by_kernel_[*each.name].span;
      if (own < spans_.size() && each.begin - spans_[own].end < gap_) {
        spans_[own].end = each.end;
        spans_[own].launches += each.launches;
      } else {
        own = spans_.size();
        spans_.push_back(each);
      }
    }
  }
  // There are more kernels than spans.
  if (spans_.size() > most_timeline_entries) {
    by_kernel_[*spans_.back().name].span = latest().span;
    spans_.pop_back();
  }
}

}  // namespace lanemalloc::detail
