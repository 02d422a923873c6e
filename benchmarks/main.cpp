// Runs each workload on each allocator, a process each, and prints them side by side.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <optional>

#include "common/decimal_option.hpp"
#include "common/process.hpp"
#include "report.hpp"

namespace bench {
namespace {

struct settings {
  std::vector<std::string> workloads;
  std::vector<std::string> allocators = {"floor", "cuda", "inline", "lanemalloc"};
  unsigned seconds = 20;
  bool json = false;
  bool only_host_calls = false;
  std::string workers = std::filesystem::read_symlink("/proc/self/exe").parent_path();
};

// The project's own allocators have no workers where it was built without nvcc.
void check_allocators(const settings& chosen) {
  const std::vector<std::string> own = settings().allocators;
  for (const std::string& name : chosen.allocators) {
    if (std::ranges::find(own, name) != own.end()) continue;
    if (name == "host-calls" || !std::filesystem::exists(worker_path(chosen.workers, name))) {
      throw std::invalid_argument(fmt::format(
          "there is no allocator '{}'; LANEMALLOC_BENCH_ALLOCATORS adds one to the build", name));
    }
  }
}

// Says which GPU will be measured, and returns that, or says why none will.
std::optional<std::string> announce_gpu(const settings& chosen) {
  const std::filesystem::path worker = worker_path(chosen.workers, chosen.allocators.front());
  if (!std::filesystem::exists(worker)) {
    fmt::print(stderr, "Nothing to measure: no {}, which is built with nvcc.\n", worker.string());
    return std::nullopt;
  }
  const auto answer = lanemalloc::detail::run_process({worker, name_the_gpu}, {.seconds = 60});
  if (answer.status == no_gpu_status) {
    fmt::print(stderr, "Nothing to measure: there is no usable GPU. CUDA says: {}", answer.errors);
    return std::nullopt;
  }
  if (answer.status != 0) {
    throw std::runtime_error(
        fmt::format("{} ended with status {}. {}", worker.string(), answer.status, answer.errors));
  }
  fmt::print(chosen.json ? stderr : stdout, "{}", answer.output);
  return answer.output.substr(0, answer.output.find('\n'));
}

bool time_host_calls(const settings& chosen) {
  const auto result = lanemalloc::detail::run_process(
      {worker_path(chosen.workers, "host-calls"), chosen.json ? "json" : "table"},
      {.seconds = 3 * chosen.seconds});
  fmt::print("{}", result.output);
  if (result.status != 0) {
    fmt::print(stderr, "bench: host calls {}. {}\n",
               result.timed_out ? "ran out of time" : "failed", result.errors);
  }
  return result.status == 0;
}

int run(const settings& chosen) {
  const std::vector<workload> workloads = parse_workloads(chosen.workloads);
  check_allocators(chosen);
  const std::optional<std::string> card = announce_gpu(chosen);
  if (!card) return 0;
  if (chosen.only_host_calls) return time_host_calls(chosen) ? 0 : 1;

  const table layout(workloads, chosen.allocators, chosen.seconds);
  if (!chosen.json) fmt::print("{}", layout.header());
  bool passed = true;
  for (const workload& work : workloads) {
    std::vector<trial> trials;
    for (const std::string& allocator : chosen.allocators) {
      // The floor never runs out, so it has no share of a heap to report.
      if (allocator == "floor" && work.kind == pattern::fill) continue;
      trials.push_back(run_trial(chosen.workers, allocator, work, chosen.seconds));
      passed = passed && fault_of(work, trials.back()).empty();
      if (chosen.json) fmt::print("{}", json_line(work, trials.back(), *card, chosen.seconds));
    }
    if (!chosen.json) fmt::print("{}", layout.row(work, trials));
    std::fflush(stdout);
  }
  if (chosen.workloads.empty()) passed = time_host_calls(chosen) && passed;
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::settings chosen;
  CLI::App app("Times lanemalloc beside CUDA's heap and the floor, and checks what they return.");
  app.add_option("workloads", chosen.workloads, "Default: all the standard ones");
  app.add_option("-a,--allocators", chosen.allocators,
                 "Separated by commas; default: floor,cuda,inline,lanemalloc")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("-t,--time-limit", chosen.seconds, "Seconds for one workload on one allocator")
      ->transform(lanemalloc::detail::decimal())
      ->check(CLI::Range(1U, 86'400U))
      ->capture_default_str();
  app.add_flag("--json", chosen.json, "Print a line of JSON for each, and no table");
  app.add_flag("--host-calls", chosen.only_host_calls,
               "Time only host calls, which otherwise follow the standard workloads")
      ->excludes("workloads");
  app.add_option("--workers", chosen.workers,
                 "Where the bench-* programs are; default: beside this")
      ->check(CLI::ExistingDirectory);
  app.footer(bench::workload_help());
  CLI11_PARSE(app, argc, argv);
  return bench::run(chosen);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "bench: %s\n", failure.what());
  return 2;
}
