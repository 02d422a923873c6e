// Waits for work on an AMD GPU. Work that faults never completes, so every wait watches for faults.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "driver/hsa/api.hpp"

namespace lanemalloc::detail::hsa {

// Counts pieces of work that end in order. Each has a signal to itself while it runs: where the bus
// has no atomic operations, a GPU cannot share one with the host. One thread at a time adds work,
// and any may wait.
class progress {
 public:
  explicit progress(std::size_t most_outstanding);
  progress(const progress&) = delete;
  progress& operator=(const progress&) = delete;
  ~progress() { destroy_signals(); }

  // Waits until another piece may start. False if it is stopped.
  [[nodiscard]] bool wait_for_room() const noexcept;
  // Counts a piece for which there is room, and returns the signal that it must complete.
  [[nodiscard]] signal add() noexcept;
  [[nodiscard]] std::uint64_t started() const noexcept;
  [[nodiscard]] bool has_reached(std::uint64_t count) const noexcept;
  // Returns once `count` pieces have ended; or false, once they never will.
  bool wait_for(std::uint64_t count) const noexcept;  // NOLINT(modernize-use-nodiscard)

  // For the runtime's thread, when it has stopped a queue.
  void stop(status reason) noexcept;
  [[nodiscard]] bool is_stopped() const noexcept;
  // Empty unless it is stopped.
  [[nodiscard]] std::string fault() const;

 private:
  void destroy_signals() noexcept;
  [[nodiscard]] signal signal_of(std::uint64_t index) const {
    return signals_[index % signals_.size()];
  }

  std::vector<signal> signals_;
  std::uint64_t ticks_between_looks_ = 0;
  std::atomic<std::uint64_t> started_ = 0;
  std::atomic<status> stopped_by_ = success;
};

// The runtime aborts the process at a kernel's bad access, unless this has been called. It is for a
// caller that owns the process, and will end it.
void survive_memory_faults() noexcept;

}  // namespace lanemalloc::detail::hsa
