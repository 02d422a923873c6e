// A heap for simulated lanes. Its host is a simulated lane too, so a seed decides the whole run.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/maintenance.hpp>
#include <lanemalloc/core/malloc_family.hpp>
#include <lanemalloc/link/host_source.hpp>
#include <lanemalloc/link/protocol.hpp>
#include <lanemalloc/rpc/server.hpp>
#include <memory>
#include <new>
#include <vector>

#include "support/simulator/platform.hpp"
#include "support/simulator/scheduler.hpp"

namespace lanemalloc::simulator {

// Few enough that a few waves lap each other in a ring of active slabs.
constexpr u32 simulated_ring_slots = 8;

template <class Platform>
class simulated_heap {
 public:
  using ref = detail::malloc_family<Platform, detail::host_source<Platform>, simulated_ring_slots>;
  using maintenance =
      detail::maintenance<Platform, detail::host_source<Platform>, simulated_ring_slots>;

  simulated_heap(u32 ceiling_pages, u64 seed, bool is_checked = false)
      : range_pages_(2 * ceiling_pages),
        below_(detail::round_up(detail::metadata_bytes(range_pages_), detail::page_bytes)),
        reserved_(below_ + ((u64{range_pages_} + 1) * detail::page_bytes)),
        range_(mmap(nullptr, reserved_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                    0)),
        limit_pages_(ceiling_pages),
        card_pages_(ceiling_pages),
        seed_(seed) {
    if (range_ == MAP_FAILED) throw std::bad_alloc();
    base_ = reinterpret_cast<unsigned char*>(
        detail::round_up(reinterpret_cast<u64>(range_) + below_, detail::page_bytes));
    map_pages({0, 0});
    box_->host_side.granule_pages = 1;
    box_->host_side.ceiling_pages = ceiling_pages;
    box_->host_side.is_serving = 1;
    new (map().header()->source_state) detail::link_state{box_.get()};
    if (is_checked) quarantine_ = std::make_unique<detail::quarantine_rings>();
    map().header()->quarantine = quarantine_.get();
  }
  simulated_heap(const simulated_heap&) = delete;
  simulated_heap& operator=(const simulated_heap&) = delete;
  ~simulated_heap() { munmap(range_, reserved_); }

  [[nodiscard]] ref device() const { return ref(base_ + (quarantine_ ? 1 : 0)); }
  [[nodiscard]] detail::heap_map map() const { return detail::heap_map(base_); }
  [[nodiscard]] const detail::host_state& host_side() const { return box_->host_side; }
  [[nodiscard]] bool is_mapped(u32 page) const {
    return page < is_mapped_.size() && is_mapped_[page];
  }

  // A lane may call it too. No more than the heap was made with.
  void set_ceiling(u32 pages) { limit_pages_.store(pages, std::memory_order_relaxed); }
  [[nodiscard]] u32 limit_pages() const { return limit_pages_.load(std::memory_order_relaxed); }
  [[nodiscard]] u32 range_pages() const { return range_pages_; }
  // The most pages that one request has wanted added.
  [[nodiscard]] u32 largest_request() const { return largest_request_; }
  void clear_gave_up() { box_->host_side.gave_up = 0; }
  // As if something else had taken the rest of the card.
  void set_card_pages(u32 pages) { card_pages_ = pages; }
  // A lane may call these too. A host that is stopped answers nothing, and is not stuck.
  void set_host_is_stopped(bool stopped) { is_stopped_.store(stopped, std::memory_order_relaxed); }
  void set_host_is_stuck(bool stuck) {
    detail::host_platform::store(&box_->host_side.is_serving, stuck ? 0U : 1U, order::relaxed);
  }
  // The host then says that it is stuck at about one look in this many, but goes on answering.
  void set_false_alarms(u32 one_in) {
    false_alarms_ = one_in;
    set_host_is_stuck(false);
  }

  void launch(u32 threads, const std::function<void(u32)>& kernel, u32 resident_waves = 6) {
    const launch_plan plan{Platform::wave_size, resident_waves, threads,
                           (seed_ << 20) + ++launches_};
    simulator::launch(plan, kernel, [this] { serve(); });
  }

  // One look at the ports, by a launch's host.
  void serve() {
    if (false_alarms_ != 0) set_host_is_stuck(random_word() % false_alarms_ == 0);
    if (is_stopped_.load(std::memory_order_relaxed)) return;
    if (published_limit_ != limit_pages()) publish();
    detail::rpc::serve<Platform>(detail::rpc::channel(box_->channel, detail::link_port_count),
                                 [this](detail::rpc::port& called) { return answer(called); });
  }

 private:
  detail::rpc::status answer(detail::rpc::port& called) {
    detail::rpc::packet& message = called.packets[detail::lowest_bit(called.lanes)];
    const auto opcode = static_cast<detail::link_opcode>(called.opcode);
    if (opcode == detail::link_opcode::grow) grow(message.get<detail::growth_request>());
    if (opcode == detail::link_opcode::release) release(message.get<detail::extent>());
    if (opcode == detail::link_opcode::map)
      message.put(map_alone(message.get<detail::map_reply>().mapped));
    // Every page is a piece, so `pieces_within` is answered with its question.
    return detail::rpc::status::ok;
  }

  // Gives as little as it may, by turns, so that the heap grows often.
  void grow(detail::growth_request asked) {
    const u32 most = pages_within(std::min(card_pages_, limit_pages()));
    if (asked.least_pages <= mapped_pages() || asked.least_pages > most) return;
    const u32 wanted = std::max(asked.least_pages, asked.wanted_pages);
    largest_request_ = std::max(largest_request_, wanted - mapped_pages());
    const u32 generous = std::min(wanted + (random_word() % 32), most);
    map_pages({0, random_word() % 4 == 0 ? asked.least_pages : generous});
    publish();
  }

  detail::map_reply map_alone(detail::extent pages) {
    if (pages.end > range_pages_) return {{}, detail::max_pages};
    u32 count = mapped_count_;
    for (u32 page = pages.first; page < pages.end; ++page) count += is_mapped(page) ? 0 : 1;
    const u32 most = std::max(std::min(card_pages_, limit_pages()), mapped_count_);
    if (count > most) return {{}, count - std::min(card_pages_, limit_pages())};
    map_pages(pages);
    publish();
    return {pages, 0};
  }

  // How many pages can be mapped from the bottom, with at most `most` mapped in all.
  [[nodiscard]] u32 pages_within(u32 most) const {
    u32 spare = most - std::min(most, mapped_count_);
    u32 page = 0;
    for (; page < is_mapped_.size() && (is_mapped_[page] || spare != 0); ++page) {
      spare -= is_mapped_[page] ? 0 : 1;
    }
    return std::min(page + spare, range_pages_);
  }

  void release(detail::extent pages) {
    const u32 end = std::min(pages.end, static_cast<u32>(is_mapped_.size()));
    if (pages.first >= end) return;
    for (u32 page = pages.first; page < end; ++page) {
      // ThreadSanitizer sees no unmapping, but does see this.
      if (!is_mapped_[page]) continue;
      *map().page(page) = 0xa5;
      --mapped_count_;
      is_mapped_[page] = false;
    }
    protect(map().page(pages.first), u64{end - pages.first} * detail::page_bytes, PROT_NONE);
    publish();
  }

  [[nodiscard]] u32 mapped_pages() const {
    return static_cast<u32>(std::find(is_mapped_.begin(), is_mapped_.end(), false) -
                            is_mapped_.begin());
  }

  void publish() {
    published_limit_ = limit_pages();
    Platform::store(&box_->host_side.ceiling_pages, pages_within(published_limit_), order::relaxed,
                    scope::system);
    Platform::store(&box_->host_side.mapped_pages, mapped_pages(), order::release, scope::system);
  }

  void map_pages(detail::extent wanted) {
    const u32 pages = wanted.end;
    const u64 below = detail::round_up(detail::metadata_bytes(pages), 4096);
    protect(base_ - below, below, PROT_READ | PROT_WRITE);
    protect(map().page(wanted.first), u64{pages - wanted.first} * detail::page_bytes,
            PROT_READ | PROT_WRITE);
    // New groups may hold anything.
    const auto described = static_cast<u32>(is_mapped_.size());
    for (u32 group = detail::groups_for(described); group < detail::groups_for(pages); ++group) {
      std::memset(map().group(group), 0xa5, sizeof(detail::page_group));
    }
    is_mapped_.resize(std::max(described, pages));
    for (u32 page = wanted.first; page < pages; ++page) {
      mapped_count_ += is_mapped_[page] ? 0 : 1;
      is_mapped_[page] = true;
    }
  }

  static void protect(void* start, u64 bytes, int access) {
    if (mprotect(start, bytes, access) != 0) throw std::bad_alloc();
  }

  u32 range_pages_;
  u64 below_;
  u64 reserved_;
  void* range_;
  unsigned char* base_ = nullptr;
  std::unique_ptr<detail::mailbox> box_ = std::make_unique<detail::mailbox>();
  std::unique_ptr<detail::quarantine_rings> quarantine_;
  std::vector<bool> is_mapped_;  // of each page that ever was
  u32 mapped_count_ = 0;
  u32 largest_request_ = 0;
  std::atomic<u32> limit_pages_;
  u32 published_limit_ = 0;
  u32 card_pages_;
  std::atomic<bool> is_stopped_ = false;
  u32 false_alarms_ = 0;
  u64 seed_;
  u32 launches_ = 0;
};

}  // namespace lanemalloc::simulator
