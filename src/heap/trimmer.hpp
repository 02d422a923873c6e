// Gives a heap's free memory back: when asked, when the program needs it, and when it lies idle.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "common/background_task.hpp"
#include "driver/driver.hpp"
#include "heap/block_cache.hpp"
#include "heap/heap_link.hpp"
#include "heap/heap_plan.hpp"
#include "heap/idle_timer.hpp"
#include "heap/maintenance_runner.hpp"
#include "heap/service_thread.hpp"

namespace lanemalloc::detail {

// Any thread may call its members.
class trimmer final : service_client {
 public:
  trimmer(driver& device, const heap_plan& plan, device_address base, heap_link& link,
          maintenance_runner& runner, block_cache& cache)
      : driver_(&device),
        plan_(&plan),
        base_(base),
        link_(&link),
        maintenance_(&runner),
        cache_(&cache) {}

  // Returns how many bytes went back.
  std::size_t trim(trim_cause cause);
  // See heap_owner::make_room.
  bool make_room(bool waits_for_kernels) noexcept;
  // Stops automatic trims. False if one is still under way after a bounded wait.
  bool stop() noexcept;

 private:
  bool serve() noexcept override;
  void trim_if_idle(std::chrono::seconds now);
  [[nodiscard]] std::vector<std::byte> read_counters() const;
  // The mapped bytes beyond both `used_pages` and what an automatic trim would keep.
  [[nodiscard]] std::uint64_t spare_bytes(std::uint64_t used_pages) const;

  driver* driver_;
  const heap_plan* plan_;
  device_address base_;
  heap_link* link_;
  maintenance_runner* maintenance_;
  block_cache* cache_;

  // Only the task uses these three.
  idle_timer timer_;
  std::vector<std::byte> counters_;
  std::uint64_t cache_additions_ = 0;

  std::mutex mutex_;  // guards these two
  bool is_stopped_ = false;
  // A trim's kernel needs room on the GPU, which the program's kernels may hold until the program
  // acts. So trims run on this task, and the program's threads wait for it only for a bounded time.
  background_task task_;

  std::chrono::milliseconds age_{};
  service_registration ticks_{every_tick, *this};
};

}  // namespace lanemalloc::detail
