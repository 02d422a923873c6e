// The host's end of link/protocol.hpp: it maps and unmaps pages for a heap, within its limit.
#pragma once

#include <atomic>
#include <cstdint>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/link/protocol.hpp>
#include <mutex>
#include <vector>

#include "diagnostics/reporter.hpp"
#include "driver/driver.hpp"
#include "heap/heap_memory.hpp"
#include "heap/heap_plan.hpp"
#include "heap/service_thread.hpp"

namespace lanemalloc::detail {

// The smallest step by which a heap grows, where its limit and the device leave room.
constexpr std::uint64_t least_growth_bytes = 16 * mebibyte;

// Any thread may call any member but `serve`. Those that take the lock throw if the service thread
// is stuck in a driver call, and the rest never wait.
class heap_link final : public service_client {
 public:
  // Makes the mailbox and writes the control block, after which `memory` is an empty heap.
  heap_link(driver& device, heap_memory& memory, heap_limit limit, failure_policy on_failure);
  heap_link(const heap_link&) = delete;
  heap_link& operator=(const heap_link&) = delete;

  bool serve() noexcept override;
  // Stops serving requests. False if a driver call is stuck, and then nothing may be destroyed.
  [[nodiscard]] bool close() noexcept;

  // Sets the limit for growth, and releases nothing. Throws if it leaves room for no page.
  void set_limit(heap_limit limit);
  [[nodiscard]] std::vector<extent> pieces() const;
  // See heap_memory::keep_covered. Throws if the tags cannot be mapped.
  void keep_covered(site_memory* sites);
  // Unmaps what the device has released. That is left until its kernel has ended, since a profiler
  // may run the kernel again, and restore all the memory that there was at its start.
  void unmap_released();

  // Called by the watchdog. While it is set, waits for the service thread give up, on both sides.
  void set_stuck(bool is_stuck) noexcept;

  // Pairs with `publish`: the metadata of these pages can be read.
  [[nodiscard]] u32 described_pages() const {
    return described_pages_.load(std::memory_order_acquire);
  }
  // These order nothing.
  [[nodiscard]] heap_condition condition() const;
  [[nodiscard]] heap_demand demand() const;
  [[nodiscard]] std::uint64_t growths() const { return growths_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t trims() const { return trims_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t released_bytes() const {
    return released_bytes_.load(std::memory_order_relaxed);
  }

  // Prints what the device has posted, with or without waiting for more failures.
  void report(urgency when) noexcept { reporter_.print(when, condition()); }
  [[nodiscard]] bool has_reported_misuse() noexcept { return reporter_.has_printed_misuse(); }

  [[nodiscard]] shared_memory maintenance_result() const;

 private:
  [[nodiscard]] std::unique_lock<std::timed_mutex> lock_unless_stuck() const noexcept;
  [[nodiscard]] std::unique_lock<std::timed_mutex> lock_or_throw() const;
  rpc::status answer(rpc::port& called);
  void grow(growth_request request);
  map_reply map(extent pages);
  bool unmap_one();
  void publish();

  shared_memory shared_;
  mailbox* box_;
  reporter reporter_;

  mutable std::timed_mutex mutex_;  // guards these four, and the host's stores to all below
  heap_memory* memory_;
  heap_limit limit_;
  bool is_closed_ = false;
  bool failure_reported_ = false;

  std::atomic<std::uint64_t> limit_bytes_;
  std::atomic<std::uint64_t> mapped_bytes_ = 0;
  std::atomic<std::uint64_t> released_bytes_ = 0;
  std::atomic<std::uint64_t> growths_ = 0;
  std::atomic<std::uint64_t> trims_ = 0;
  std::atomic<u32> described_pages_ = 0;
  std::atomic<limiting_factor> limiting_factor_;
  std::atomic<limiting_factor> last_refusal_;
  std::atomic<bool> is_stuck_ = false;
};

}  // namespace lanemalloc::detail
