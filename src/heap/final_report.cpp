#include "heap/final_report.hpp"

#include <cstdio>
#include <exception>
#include <stdexcept>
#include <utility>

#include "common/error_text.hpp"
#include "diagnostics/messages.hpp"
#include "diagnostics/stats_file.hpp"
#include "heap/exit_status.hpp"

namespace lanemalloc::detail {

void final_report::read(bool is_idle, const std::function<inspection()>& inspect_blocks,
                        const std::function<summary()>& summarize) noexcept try {
  const std::scoped_lock lock(mutex_);
  const auto attempt = [](part& into, const char* purpose, auto read_text) {
    try {
      into = {.text = read_text(), .is_read = true};
    } catch (const std::runtime_error& failure) {
      if (into.is_read) return;
      into.text = std::string(without_prefix(failure.what())) + "\nso it could not " + purpose;
    }
  };
  attempt(findings_, "check the heap for leaks", [&] {
    std::string text;
    if (!is_idle) {
      has_faults_ = false;
      text =
          "a kernel is still running, so the heap is not checked, and its statistics are only a "
          "sample\n";
    } else if (chosen_->check) {
      const inspection found = inspect_blocks();
      for (const heap_error& each : found.damage) text += describe(each, nullptr, device_) + '\n';
      text += describe_leaks(found, device_);
      has_faults_ = !found.damage.empty() || (chosen_->leaks_fail && !found.blocks.empty());
    }
    return text;
  });
  if (!wants_stats()) return;
  attempt(statistics_, "report the heap's statistics", [&] {
    summary_ = summarize();
    return chosen_->prints_stats ? as_text(*summary_) : std::string();
  });
} catch (const std::exception&) {
  return;  // the host is out of memory
}

void final_report::print(bool has_had_errors) noexcept {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(has_printed_, true)) return;
  if (chosen_->check && (has_had_errors || has_faults_)) fail_the_process(chosen_->error_status);
  try {
    print_lines(findings_.text);
    print_lines(statistics_.text);
    if (summary_ && !chosen_->prints_stats) {
      add_to_stats_file(as_json(*summary_), chosen_->stats_file);
    }
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\nlanemalloc: so it could not report the heap's statistics\n",
                 failure.what());
  }
}

}  // namespace lanemalloc::detail
