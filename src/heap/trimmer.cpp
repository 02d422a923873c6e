#include "heap/trimmer.hpp"

#include <algorithm>
#include <cstring>
#include <exception>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/heap.hpp>
#include <utility>

namespace lanemalloc::detail {
namespace {

using namespace std::chrono_literals;

// Less spare memory than this is worth neither a check each second, nor a wait for kernels.
constexpr std::uint64_t much_bytes = 128 * mebibyte;
constexpr std::chrono::seconds wait_for_kernels = 2s;
constexpr std::chrono::seconds wait_for_trim = 8s;

// Nearly every malloc and every change of a page's use changes this part of the control block.
constexpr std::size_t counters_start = offsetof(control, top);
constexpr std::size_t counters_end = offsetof(control, active_slabs);

// Swallows the errors of background work. It fails once the context has faulted or gone, which the
// program learns from its own calls.
template <class Work>
auto quietly(Work work) {
  return [work]() noexcept {
    try {
      work();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see above
    }
  };
}

}  // namespace

std::size_t trimmer::trim(trim_cause cause) {
  if (!driver_->maps_on_demand()) return 0;
  cache_->free_all();
  // An automatic trim keeps the first pages: CUDA's heap is always there too.
  const u32 floor = cause == trim_cause::request ? plan_->reserved_pages : plan_->start_pages;
  const u32 kept = std::min(floor, plan_->cost.pages_within(link_->condition().limit_bytes));
  const std::uint64_t before = link_->released_bytes();
  const std::uint64_t growths = link_->growths();
  const auto release_pieces = [&] {
    std::vector<extent> pieces = link_->pieces();
    std::erase_if(pieces, [&](extent piece) { return piece.end <= kept; });
    maintenance_->trim(pieces, cause);
    link_->unmap_released();
  };
  release_pieces();
  // A hint to grow may have been waiting in the mailbox.
  if (link_->growths() != growths) release_pieces();
  link_->report(urgency::when_quiet);
  return link_->released_bytes() - before;
}

bool trimmer::make_room(bool waits_for_kernels) noexcept {
  if (waits_for_kernels && spare_bytes(0) < much_bytes) return false;
  const std::scoped_lock lock(mutex_);
  if (is_stopped_ || !task_.wait(wait_for_trim)) return false;
  // With nothing to spare, another trim may still have made room since the program's call failed.
  if (spare_bytes(0) == 0) return link_->released_bytes() != 0;
  task_.start(quietly([this, waits_for_kernels] {
    if (waits_for_kernels) driver_->wait_for_default_stream(wait_for_kernels);
    trim(trim_cause::pressure);
  }));
  task_.wait(wait_for_trim);
  return true;
}

bool trimmer::stop() noexcept {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  return task_.wait(wait_for_trim);
}

bool trimmer::serve() noexcept {
  age_ += tick;
  // A copy may sample a GPU's memory at any time, but would race with the stores of CPU threads.
  if (driver_->device() == host_device) return false;
  if (age_ % 1s != 0s || spare_bytes(0) < much_bytes || driver_->replays_kernels()) return false;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && !is_stopped_) {
    task_.start(quietly([this, now = age_ / 1s] { trim_if_idle(std::chrono::seconds(now)); }));
  }
  return false;
}

void trimmer::trim_if_idle(std::chrono::seconds now) {
  const block_cache::contents cached = cache_->held();
  const bool has_used_cache = std::exchange(cache_additions_, cached.additions) != cached.additions;
  if (std::exchange(counters_, read_counters()) != counters_ || has_used_cache) {
    timer_.note_activity(now, link_->growths());
  }
  u64 totals = 0;
  std::memcpy(&totals, &counters_[offsetof(control, page_totals) - counters_start], sizeof totals);
  u64 used_pages = used_pages_in(totals);
  used_pages -= std::min<u64>(used_pages, cached.bytes / page_bytes);
  // A churned heap has few pages that are wholly free, so even one step of growth is worth a trim.
  if (!timer_.expires(now) || spare_bytes(used_pages) < least_growth_bytes) return;
  if (trim(trim_cause::idleness) != 0) timer_.note_trim(link_->growths());
  counters_ = read_counters();
}

std::vector<std::byte> trimmer::read_counters() const {
  std::vector<std::byte> bytes(counters_end - counters_start);
  driver_->copy_from_device(bytes.data(), base_ - sizeof(control) + counters_start, bytes.size());
  return bytes;
}

std::uint64_t trimmer::spare_bytes(std::uint64_t used_pages) const {
  const auto needed = std::clamp<std::uint64_t>(used_pages, plan_->start_pages, max_pages);
  const std::uint64_t kept = plan_->cost.quarantine_region() +
                             plan_->cost.below(link_->described_pages()) +
                             plan_->cost.above(static_cast<u32>(needed));
  const std::uint64_t mapped = link_->condition().mapped_bytes;
  return mapped - std::min(mapped, kept);
}

}  // namespace lanemalloc::detail
