// Samples a tracked heap on a thread of its own, and keeps the file of its profile up to date.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "diagnostics/heap_reader.hpp"
#include "diagnostics/live_history.hpp"
#include "diagnostics/profile_file.hpp"
#include "diagnostics/site_reader.hpp"
#include "heap/heap_link.hpp"
#include "heap/service_thread.hpp"
#include "heap/site_memory.hpp"

namespace lanemalloc::detail {

// Any thread may call its members.
class profiler final : service_client {
 public:
  // Throws if it cannot make the file. Calls that were made earlier are left out.
  profiler(const std::string& path, const site_memory& sites, const heap_link& link,
           std::function<heap_reader(driver&)> read_heap);

  [[nodiscard]] const std::string& path() const { return file_->path(); }

  // Ends the sampling, and writes the file. A later call takes in what has happened since.
  // Live blocks are leaks only if `is_idle`.
  void finish(bool is_idle) noexcept;

  // No sample is taken while this is held.
  [[nodiscard]] std::unique_lock<std::mutex> hold_off() { return std::unique_lock(mutex_); }

 private:
  using clock = std::chrono::steady_clock;

  bool serve() noexcept override;
  // False if the device can no longer be read.
  bool sample() noexcept;
  void map_pages_if_due(std::uint64_t live_bytes);
  void write(const char* state) noexcept;
  [[nodiscard]] profile_contents contents(const char* state) const;
  [[nodiscard]] std::int64_t age() const;

  driver* driver_;
  const heap_link* link_;
  std::function<heap_reader(driver&)> read_heap_;
  clock::time_point start_ = clock::now();
  std::uint64_t earlier_growths_;
  std::uint64_t earlier_trims_;

  std::mutex mutex_;  // guards all below but the thread
  site_reader sites_;
  std::vector<site_counters> earlier_ = std::vector<site_counters>(site_count);
  live_history history_;
  page_map map_;
  std::unique_ptr<profile_file> file_;
  clock::time_point next_sample_;
  clock::time_point next_write_;
  clock::time_point next_map_;
  std::uint64_t failures_ = 0;
  std::uint64_t live_bytes_ = 0;
  int unwritten_samples_ = 2;
  bool is_sampling_ = true;
  bool has_ended_ = false;
  bool has_complained_ = false;

  std::optional<service_registration> thread_;
};

}  // namespace lanemalloc::detail
