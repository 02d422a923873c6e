#include "trial.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/process.hpp"

namespace bench {
namespace {

// NULL is due once the program holds most of the heap. The rest allows for rounding and metadata.
// Demand counts too, because the peak leaves out blocks that are inside malloc or free.
bool null_is_due(const workload& work, const measurement& result) {
  return work.kind == pattern::fill ||
         std::max(result.peak_live_bytes, result.demand_bytes) >= work.heap_bytes / 5 * 4;
}

}  // namespace

std::filesystem::path worker_path(const std::filesystem::path& workers,
                                  const std::string& allocator) {
  return workers / ("bench-" + allocator);
}

trial run_trial(const std::filesystem::path& workers, const std::string& allocator,
                const workload& work, unsigned seconds) {
  const auto process = lanemalloc::detail::run_process(
      {"/usr/bin/env", "LANEMALLOC_LIMIT=" + std::to_string(work.heap_bytes),
       worker_path(workers, allocator), work.name},
      {.seconds = seconds});

  trial run;
  run.allocator = allocator;
  run.errors = process.errors;
  if (process.timed_out) {
    run.end = ending::timed_out;
  } else if (process.status != 0) {
    run.end = ending::crashed;
    run.errors += fmt::format("the worker ended with status {}\n", process.status);
  } else {
    try {
      run.result = parse_measurement(process.output);
    } catch (const std::exception& failure) {
      run.end = ending::crashed;
      run.errors += fmt::format("unreadable result: {}\n", failure.what());
    }
  }
  return run;
}

std::string fault_of(const workload& work, const trial& run) {
  // The floor hands out memory that is in use, by design.
  if (run.allocator == "floor") return {};
  if (run.result.corrupt > 0) {
    return fmt::format("{} {}", run.result.corrupt,
                       is_program(work.kind) ? "wrong answers" : "corrupt blocks");
  }
  if (run.allocator != "lanemalloc" && run.allocator != "inline") return {};
  if (run.end == ending::timed_out) return "it ran out of time";
  if (run.end == ending::crashed) return "it crashed";
  // A program's live bytes are not counted, so it has to be given a heap that it fits in.
  if (run.result.nulls > 0 && is_program(work.kind))
    return fmt::format("{} NULLs", run.result.nulls);
  if (run.result.nulls > 0 && !null_is_due(work, run.result)) {
    return fmt::format("{} NULLs with room in the heap", run.result.nulls);
  }
  return {};
}

}  // namespace bench
