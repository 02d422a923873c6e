// The host's side of heap/maintenance_task.hpp.
#pragma once

#include <atomic>
#include <cstddef>
#include <lanemalloc/core/layout/page_source.hpp>
#include <mutex>
#include <span>

#include "driver/driver.hpp"

namespace lanemalloc::detail {

const kernel& maintenance_kernel();

struct maintenance_task;
enum class maintenance_kind : unsigned char;

enum class trim_cause : unsigned char { request, pressure, idleness };

// Runs one maintenance task at a time, for any thread. Members that take no stream wait for it.
class maintenance_runner {
 public:
  maintenance_runner(driver& device, const std::atomic<void*>& handle, shared_memory result);

  [[nodiscard]] void* allocate(std::size_t bytes);
  [[nodiscard]] std::size_t measure(const void* block);
  void free(void* block);
  void trim(std::span<const extent> pieces, trim_cause cause);
  void reset(void* stream);
  void follow_reset(void* stream);

  // Blocks maintenance tasks while it is held, so that no page that was in use is unmapped.
  [[nodiscard]] std::unique_lock<std::mutex> hold_off() { return std::unique_lock(wave_mutex_); }

 private:
  u64 ask(maintenance_kind kind, u64 argument);
  void run_wave(maintenance_task& task);

  driver* driver_;
  const std::atomic<void*>* handle_;
  shared_memory result_;
  // A wave can wait for the program's kernels, and those for the program. So a call that must not
  // wait takes only the second.
  std::mutex wave_mutex_;
  std::mutex queue_mutex_;
  bool is_reset_in_graph_ = false;
};

}  // namespace lanemalloc::detail
