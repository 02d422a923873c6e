// Builds a graph's adjacency lists on lanemalloc, and checks them against a plain CPU result.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <thread>

#include "../../src/common/decimal_option.hpp"
#include "demo.hpp"

namespace demo {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

void describe(const graph& expected) {
  std::vector<std::size_t> degrees(expected.vertices());
  for (std::size_t vertex = 0; vertex < degrees.size(); ++vertex) {
    degrees[vertex] = expected.offsets[vertex + 1] - expected.offsets[vertex];
  }
  std::ranges::sort(degrees);
  fmt::print("A graph of {} vertices and {} edges; the median degree is {}, the highest {}.\n",
             expected.vertices(), expected.neighbours.size(), degrees[degrees.size() / 2],
             degrees.back());
  fmt::print("Each vertex's list grows by realloc as its neighbours are found.\n");
}

bool report(const char* name, const outcome& result, const std::string& memory) {
  const std::string verdict = result.wrong_lists == 0
                                  ? "every list is right"
                                  : fmt::format("{} LISTS ARE WRONG", result.wrong_lists);
  fmt::print("  {:<12}{:>10.2f} ms   {}; {}\n", name, result.milliseconds, verdict, memory);
  return result.wrong_lists == 0;
}

bool report_lanemalloc(const outcome& result, const lanemalloc::heap& heap) {
  const lanemalloc::statistics stats = heap.stats();
  const bool right = report("lanemalloc", result,
                            fmt::format("no size given, {} MiB mapped, {} blocks left",
                                        stats.mapped_bytes / mebibyte, stats.live_blocks));
  return right && stats.live_blocks == 0;
}

bool run_on_cpu(const graph& expected, const char* reason) {
  const unsigned threads = std::clamp(std::thread::hardware_concurrency(), 2U, 16U);
  fmt::print("Running on the CPU platform with {} threads, because {}.\n\n", threads, reason);
  const lanemalloc::heap heap(lanemalloc::options().device(lanemalloc::host_device));
  return report_lanemalloc(build_on_cpu(expected, heap, threads), heap);
}

#ifdef DEMO_HAS_CUDA
bool run_on_best_device(const graph& expected) {
  const std::optional<std::string> gpu = find_gpu();
  if (!gpu) return run_on_cpu(expected, "CUDA found no usable GPU");
  fmt::print("Running on the GPU: {}.\n\n", *gpu);

  // CUDA's heap cannot grow, so it gets several times what the lists need.
  const std::size_t guess = 64 * mebibyte + 1024 * std::size_t{expected.vertices()};
  const outcome theirs = build_on_gpu_with_cuda_heap(expected, guess);
  const bool theirs_right =
      report("CUDA's heap", theirs, fmt::format("{} MiB set beforehand", guess / mebibyte));

  const lanemalloc::heap heap(lanemalloc::options().device(0));
  const outcome ours = build_on_gpu(expected, heap);
  if (!report_lanemalloc(ours, heap) || !theirs_right) return false;
  fmt::print("\nlanemalloc ran at {:.1f} times the speed of CUDA's heap, growth included.\n",
             theirs.milliseconds / ours.milliseconds);
  return true;
}
#else
bool run_on_best_device(const graph& expected) {
  return run_on_cpu(expected, "this build had no nvcc");
}
#endif

}  // namespace
}  // namespace demo

int main(int argc, char** argv) try {
  std::uint32_t vertices = 500'000;
  bool on_cpu = false;
  CLI::App app("Builds a graph's adjacency lists on lanemalloc, and checks them.");
  app.add_option("--vertices", vertices, "The size of the graph")
      ->transform(lanemalloc::detail::decimal())
      ->check(CLI::Range(1U, 1U << 28))
      ->capture_default_str();
  app.add_flag("--cpu", on_cpu, "Use the CPU platform even where there is a GPU");
  CLI11_PARSE(app, argc, argv);

  const demo::graph expected = demo::build_reference(vertices);
  demo::describe(expected);
  const bool right =
      on_cpu ? demo::run_on_cpu(expected, "--cpu was given") : demo::run_on_best_device(expected);
  return right ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "demo: %s\n", failure.what());
  return 1;
}
