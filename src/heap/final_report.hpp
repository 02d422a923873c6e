// What a heap says at its end: its statistics, and for a checked heap its damage and its leaks.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "diagnostics/inspection.hpp"
#include "diagnostics/summary.hpp"
#include "heap/option_table.hpp"

namespace lanemalloc::detail {

// In `exit`, a GPU's heap can be read only until CUDA ends, and a static destructor may free blocks
// before that or after. So the heap is read and the report is printed in steps of their own.
class final_report {
 public:
  final_report(const settings& chosen, int device) : chosen_(&chosen), device_(device) {}

  [[nodiscard]] bool is_wanted() const { return chosen_->check || wants_stats(); }

  // For each part, the latest call that succeeds stands. Blocks are inspected only if `is_idle`.
  void read(bool is_idle, const std::function<inspection()>& inspect_blocks,
            const std::function<summary()>& summarize) noexcept;
  // Only the first call prints. If a checked heap has had an error, the process will fail.
  void print(bool has_had_errors) noexcept;

 private:
  struct part {
    std::string text;  // or else why it could not be read
    bool is_read = false;
  };

  [[nodiscard]] bool wants_stats() const {
    return chosen_->prints_stats || !chosen_->stats_file.empty();
  }

  const settings* chosen_;
  int device_;

  std::mutex mutex_;  // guards all below
  part findings_;
  part statistics_;
  bool has_faults_ = false;
  std::optional<summary> summary_;
  bool has_printed_ = false;
};

}  // namespace lanemalloc::detail
