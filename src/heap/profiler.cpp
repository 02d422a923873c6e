#include "heap/profiler.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <thread>
#include <utility>

#include "diagnostics/occupancy.hpp"

namespace lanemalloc::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto sample_interval = 1ms;
constexpr auto write_interval = 200ms;
// A write is followed by a rest of at least this many times its length.
constexpr int rest_per_work = 4;

// A sample may see a free, and not yet its malloc.
std::uint64_t less_or_zero(std::uint64_t made, std::uint64_t freed) {
  return made - std::min(made, freed);
}

}  // namespace

profiler::profiler(const std::string& path, const site_memory& sites, const heap_link& link,
                   std::function<heap_reader(driver&)> read_heap)
    : driver_(&sites.device()),
      link_(&link),
      read_heap_(std::move(read_heap)),
      earlier_growths_(link.growths()),
      earlier_trims_(link.trims()),
      sites_(sites.device(), sites.table()),
      history_(sites.device().device()) {
  sites_.refresh();
  for (const u32 site : sites_.used_sites()) earlier_[site] = sites_.sum(site);
  sample();
  file_ = std::make_unique<profile_file>(path, contents("running"));
  thread_.emplace(static_cast<service_client&>(*this));
}

bool profiler::serve() noexcept {
  const std::scoped_lock lock(mutex_);
  if (!is_sampling_ || clock::now() < next_sample_) return false;
  if (!sample()) {
    is_sampling_ = false;
    write("faulted");
  } else if (unwritten_samples_ != 0 && clock::now() >= next_write_) {
    write("running");
  }
  return false;
}

void profiler::finish(bool is_idle) noexcept {
  const std::scoped_lock lock(mutex_);
  is_sampling_ = false;
  next_map_ = {};
  // The history is one sample behind.
  bool is_read = true;
  for (int count = 0; count < 2 && is_read; ++count) {
    std::this_thread::sleep_for(sample_interval);
    is_read = sample();
  }
  // In `exit`, CUDA may have ended since the last call.
  if (!is_read && has_ended_) return;
  has_ended_ = is_read;
  const char* const state = is_idle ? "ended" : "running";
  write(is_read ? state : "faulted");
}

bool profiler::sample() noexcept {
  const clock::time_point began = clock::now();
  const auto figures = [this] {
    return timeline_point{.time = age(),
                          .mapped_bytes = link_->condition().mapped_bytes,
                          .growths = link_->growths() - earlier_growths_,
                          .trims = link_->trims() - earlier_trims_};
  };
  try {
    std::vector<site_event> events = sites_.refresh();
    const std::size_t points = history_.live().points().size();
    const bool has_events = !events.empty();
    history_.add(sites_, std::move(events), figures());
    if (has_events || history_.live().points().size() != points) unwritten_samples_ = 2;
    next_sample_ = clock::now() + std::max<clock::duration>(sample_interval, clock::now() - began);

    site_counters all{};
    for (const u32 site : sites_.used_sites()) {
      const site_counters own = sites_.sum(site);
      all.bytes += less_or_zero(own.bytes, own.freed_bytes);
      all.failures += own.failures;
    }
    // A program that has run out may not last until the next write.
    if (std::exchange(failures_, all.failures) == 0 && failures_ != 0) next_write_ = {};
    map_pages_if_due(all.bytes);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

// While the heap fills, each map is of an eighth more than the last. One more follows as it stops.
void profiler::map_pages_if_due(std::uint64_t live_bytes) {
  const bool is_rising = live_bytes > std::exchange(live_bytes_, live_bytes);
  const std::uint64_t step = map_.live_bytes / (is_rising ? 8 : 64);
  const clock::time_point began = clock::now();
  if (live_bytes <= map_.live_bytes + step || began < next_map_) return;
  const std::int64_t time = age();
  page_map taken = map_pages(read_heap_(*driver_), most_timeline_entries);
  taken.time = time;
  // A kernel may have freed the blocks meanwhile.
  if (taken.live_bytes > map_.live_bytes) map_ = std::move(taken);
  next_map_ = clock::now() + (clock::now() - began);
}

void profiler::write(const char* state) noexcept {
  const clock::time_point began = clock::now();
  try {
    file_->write(contents(state));
    unwritten_samples_ = std::max(unwritten_samples_ - 1, 0);
  } catch (const std::exception& failure) {
    if (!std::exchange(has_complained_, true)) std::fprintf(stderr, "%s\n", failure.what());
  }
  next_write_ = clock::now() +
                std::max<clock::duration>(write_interval, rest_per_work * (clock::now() - began));
}

profile_contents profiler::contents(const char* state) const {
  profile_contents all{.device = driver_->device(),
                       .state = state,
                       .time = age(),
                       .limit_bytes = link_->condition().limit_bytes,
                       .peak = history_.peak(),
                       .sites = {},
                       .points = history_.live().points(),
                       .kernels = history_.kernels().spans(),
                       .map = map_};
  for (const u32 site : sites_.used_sites()) {
    const site_counters now = sites_.sum(site);
    const site_counters& earlier = earlier_[site];
    const std::uint64_t failures = now.failures - earlier.failures;
    const std::uint64_t calls = now.blocks - earlier.blocks + failures;
    if (calls == 0 && earlier.blocks == earlier.freed_blocks) continue;

    const site_key key = sites_.key(site);
    call_site place = site_of(key.caller(), all.device);
    if (site == other_sites) place.function = "(other sites)";
    site_figures& sum = all.sites[place][key.size_order() < 48 ? u64{1} << key.size_order() : 0];
    sum.calls += calls;
    sum.bytes += now.bytes - earlier.bytes;
    sum.peak_bytes += history_.bytes_at_peak(site);
    sum.live_blocks += less_or_zero(now.blocks, now.freed_blocks);
    sum.live_bytes += less_or_zero(now.bytes, now.freed_bytes);
    sum.short_lived_blocks += now.short_lived_blocks - earlier.short_lived_blocks;
    sum.failures += failures;
  }
  return all;
}

std::int64_t profiler::age() const {
  return std::chrono::nanoseconds(clock::now() - start_).count();
}

}  // namespace lanemalloc::detail
