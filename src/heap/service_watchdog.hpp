// Judges whether a heap's host has failed, which the device that waits for it cannot tell.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "heap/heap_link.hpp"
#include "heap/service_thread.hpp"

namespace lanemalloc::detail {

// How long one driver call may keep the service thread, in the process's running time. Only tests
// change it.
inline std::atomic<std::chrono::milliseconds> host_patience{std::chrono::seconds(30)};

// Tells `link` at each tick whether the thread that serves it is stuck.
class service_watchdog final : service_client {
 public:
  service_watchdog(const service_registration& watched, heap_link& link)
      : watched_(&watched), link_(&link) {}

 private:
  // Relaxed: neither the count nor the patience carries data.
  bool serve() noexcept override {
    const std::uint64_t progress = watched_->progress();
    stalled_for_ = progress == last_progress_ ? stalled_for_ + tick : std::chrono::milliseconds();
    last_progress_ = progress;
    link_->set_stuck(stalled_for_ > host_patience.load(std::memory_order_relaxed));
    return false;
  }

  const service_registration* watched_;
  heap_link* link_;
  std::uint64_t last_progress_ = 0;
  std::chrono::milliseconds stalled_for_{};
  service_registration ticks_{every_tick, *this};
};

}  // namespace lanemalloc::detail
