#include "heap/final_report.hpp"

#include <cstdio>
#include <exception>
#include <utility>

#include "common/error_text.hpp"
#include "diagnostics/messages.hpp"
#include "diagnostics/stats_file.hpp"
#include "heap/exit_status.hpp"

namespace lanemalloc::detail {

void final_report::read(bool is_idle, const std::function<inspection()>& inspect_blocks,
                        const std::function<summary()>& summarize) noexcept {
  const std::scoped_lock lock(mutex_);
  const char* purpose = "check the heap for leaks";
  try {
    std::string text;
    bool has_faults = false;
    if (!is_idle) {
      text =
          "a kernel is still running, so the heap is not checked, and its statistics are only a "
          "sample\n";
    } else if (chosen_->check) {
      const inspection found = inspect_blocks();
      for (const heap_error& each : found.damage) text += describe(each, nullptr, device_) + '\n';
      text += describe_leaks(found, device_);
      has_faults = !found.damage.empty() || (chosen_->leaks_fail && !found.blocks.empty());
    }
    purpose = "report the heap's statistics";
    if (wants_stats()) summary_ = summarize();
    findings_ = std::move(text);
    has_faults_ = has_faults;
    has_read_ = true;
  } catch (const std::bad_alloc&) {
    return;
  } catch (const std::exception& failure) {
    if (has_read_) return;
    findings_ = std::string(without_prefix(failure.what())) + "\nso it could not " + purpose;
  }
}

void final_report::print(bool has_had_errors) noexcept {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(has_printed_, true)) return;
  if (chosen_->check && (has_had_errors || has_faults_)) fail_the_process(chosen_->error_status);
  try {
    print_lines(findings_);
    if (summary_ && chosen_->prints_stats) print_lines(as_text(*summary_));
    if (summary_ && !chosen_->prints_stats) {
      add_to_stats_file(as_json(*summary_), chosen_->stats_file);
    }
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\nlanemalloc: so it could not report the heap's statistics\n",
                 failure.what());
  }
}

}  // namespace lanemalloc::detail
