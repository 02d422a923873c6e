#include "report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace bench {
namespace {

double mebibytes(std::uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

bool is_timed(const workload& work) {
  return work.kind != pattern::fill && work.kind != pattern::idle;
}

const trial* find_finished(const std::vector<trial>& trials, const std::string& allocator) {
  const auto found = std::ranges::find(trials, allocator, &trial::allocator);
  return found != trials.end() && found->finished() ? &*found : nullptr;
}

// An allocator that returned NULL did less work, so its time compares with nothing.
std::string speed_up(const workload& work, const trial& ours, const trial* cuda) {
  if (!is_timed(work) || cuda == nullptr || cuda->result.nulls + ours.result.nulls > 0) return "-";
  return fmt::format("{:.1f}x", cuda->result.total_us / ours.result.total_us);
}

std::string lanemalloc_columns(const workload& work, const trial& ours, const trial* cuda) {
  const auto microseconds = [](double us) { return us > 0 ? fmt::format("{:.1f}", us) : "-"; };
  const std::string live = fmt::format("{}{:.0f}", ours.result.peak_live_is_estimate ? "~" : "",
                                       mebibytes(ours.result.peak_live_bytes));
  return fmt::format(" |{:>11}{:>9}{:>9}{:>10}{:>12.0f}{:>10}", speed_up(work, ours, cuda),
                     microseconds(ours.result.malloc_us), microseconds(ours.result.free_us),
                     microseconds(ours.result.first_us), mebibytes(ours.result.mapped_bytes),
                     is_program(work.kind) ? "-" : live);
}

std::string notes(const workload& work, const trial& run) {
  std::string text;
  const auto note = [&](const std::string& what) {
    text += fmt::format("    {}: {}\n", run.allocator, what);
  };
  const measurement& result = run.result;
  if (!run.finished()) {
    std::istringstream errors(run.errors);
    for (std::string line; std::getline(errors, line);) note(line);
  } else if (work.kind == pattern::fill) {
    note(fmt::format("{:.1f}% of the heap", fmt::join(result.filled_percent, "%, ")));
  } else if (work.kind == pattern::idle) {
    note(fmt::format("{:.2f}% of a core, {:.0f} MiB of the card", result.idle_core_percent,
                     mebibytes(result.idle_device_bytes)));
  } else if (result.nulls > 0) {
    note(fmt::format("{} NULLs in {} rounds", result.nulls, result.rounds));
  }
  if (const std::string fault = fault_of(work, run); !fault.empty()) note("FAILED: " + fault);
  return text;
}

}  // namespace

table::table(const std::vector<workload>& workloads, std::vector<std::string> allocators,
             unsigned seconds)
    : allocators_(std::move(allocators)), seconds_(seconds), name_width_(sizeof "workload") {
  for (const workload& work : workloads) name_width_ = std::max(name_width_, work.name.size());
}

std::string table::header() const {
  std::string text = fmt::format(
      "Median microseconds for malloc plus free, or for a whole program. fill: the worst share of "
      "the heap; idle: the "
      "share of a core.\nRight of the bar is lanemalloc's; `first` is its first kernel, or a "
      "program's first round, from an "
      "empty heap.\n\n{:<{}}",
      "workload", name_width_);
  for (const std::string& allocator : allocators_) text += fmt::format(" {:>11}", allocator);
  if (std::ranges::find(allocators_, "lanemalloc") != allocators_.end()) {
    text += fmt::format(" |{:>11}{:>9}{:>9}{:>10}{:>12}{:>10}", "vs cuda", "malloc", "free",
                        "first", "mapped MiB", "live MiB");
  }
  return text + "\n";
}

std::string table::cell(const workload& work, const trial& run) const {
  if (run.end == ending::timed_out) return fmt::format("over {} s", seconds_);
  if (run.end == ending::crashed) return "crash";
  if (work.kind == pattern::idle) return fmt::format("{:.2f}%", run.result.idle_core_percent);
  if (work.kind == pattern::fill) {
    return fmt::format("{:.1f}%", std::ranges::min(run.result.filled_percent));
  }
  return fmt::format("{:.1f}", run.result.total_us);
}

std::string table::row(const workload& work, const std::vector<trial>& trials) const {
  std::string text = fmt::format("{:<{}}", work.name, name_width_);
  for (const std::string& allocator : allocators_) {
    const auto run = std::ranges::find(trials, allocator, &trial::allocator);
    text += fmt::format(" {:>{}}", run == trials.end() ? "-" : cell(work, *run),
                        std::max<std::size_t>(11, allocator.size()));
  }
  if (const trial* ours = find_finished(trials, "lanemalloc")) {
    text += lanemalloc_columns(work, *ours, find_finished(trials, "cuda"));
  }
  text += "\n";
  for (const trial& run : trials) text += notes(work, run);
  return text;
}

std::string json_line(const workload& work, const trial& run, const std::string& card,
                      unsigned seconds) {
  // Only the card needs escaping: a workload's name has been parsed, and the rest is made here.
  std::ostringstream quoted_card;
  quoted_card << std::quoted(card);
  const std::string head = fmt::format(
      R"("workload":"{}","allocator":"{}","fault":"{}","timed":{},"card":{},"time_limit_s":{})",
      work.name, run.allocator, fault_of(work, run), is_timed(work), quoted_card.str(), seconds);
  if (!run.finished()) {
    return fmt::format("{{{},\"ending\":\"{}\"}}\n", head,
                       run.end == ending::timed_out ? "timed_out" : "crashed");
  }
  return fmt::format("{{{},\"ending\":\"finished\",\"result\":{}}}\n", head,
                     to_json_text(run.result));
}

}  // namespace bench
