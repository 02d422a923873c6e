// Prints what a device has posted in its heap's mailbox, each thing once. A listener also hears
// of each later burst of failures, since it serves a process that runs one job after another.
#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <lanemalloc/link/protocol.hpp>
#include <mutex>

#include "diagnostics/messages.hpp"

namespace lanemalloc::detail {

// Failures come in bursts. `when_quiet` waits for one to end, so that the message counts it all.
enum class urgency : unsigned char { when_quiet, now };

// It makes no driver call, so it works on any thread, and after the device has faulted.
class reporter {
 public:
  reporter(const mailbox& box, int device) : box_(&box), device_(device) {}

  void print(urgency when, heap_condition heap) noexcept;
  // Whether it has printed an invalid free, an overrun or a write after free.
  [[nodiscard]] bool has_printed_misuse() noexcept;

 private:
  using clock = std::chrono::steady_clock;

  void print_timeout();
  void print_errors();
  void print_exhaustion(urgency when, heap_condition heap);

  const mailbox* box_;
  int device_;

  std::mutex mutex_;  // guards all below
  bool has_timed_out_ = false;
  std::array<std::bitset<described_per_kind>, heap_error_kind_count> printed_{};
  u64 printed_failures_ = 0;
  u64 seen_failures_ = 0;
  heap_condition at_first_failure_{};
  clock::time_point first_failure_;
  clock::time_point last_failure_;
};

}  // namespace lanemalloc::detail
