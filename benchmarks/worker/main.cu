// Runs one workload on the allocator that this program was built with, and prints a measurement.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <thread>

#include "batch.cuh"
#include "measurement.hpp"
#include "programs.cuh"
#include "timings.hpp"

namespace bench {
namespace {

// Both batch and survivors. Only the first round checks whole blocks: to do so in every round
// would empty the caches between the timed kernels.
measurement run_batches(const workload& work, const device_array<tally>& totals) {
  const bool keeps = work.kind == pattern::survivors;
  const word expected_survivors = word{work.grid.threads} * work.rounds / work.grid.keep;
  const word room = keeps ? expected_survivors + expected_survivors / 8 + 1024 : 1;
  const device_array<survivor> kept = make_zeroed<survivor>(room);
  batch blocks(work.grid, work.block_threads);

  measurement result;
  timings mallocs;
  timings frees;
  while (mallocs.count() < work.rounds) {
    mallocs.add(blocks.allocate());
    const word held =
        blocks.verify(mallocs.count() == 1 ? coverage::whole : coverage::ends, totals);
    const tally so_far = read(totals);
    result.peak_live_bytes = std::max<word>(result.peak_live_bytes, held + so_far.survivor_bytes);
    if (keeps) blocks.keep_some_in(kept.get(), room, totals);
    frees.add(blocks.release());
    if (keeps ? so_far.nulls > 0 : mallocs.warm_sum() + frees.warm_sum() > patience_us) break;
  }
  check_survivors<<<1024, 256>>>(size_picker(work.grid), kept.get(), room, totals.get());

  result.rounds = mallocs.count();
  result.first_us = mallocs.first();
  result.malloc_us = mallocs.median();
  result.free_us = frees.median();
  result.total_us = result.malloc_us + result.free_us;
  return result;
}

// The timed rounds follow as many replacements as four times the live blocks, so that they meet
// slabs that are partly free and a heap that has stopped growing.
measurement run_steady(const workload& work, const device_array<tally>& totals) {
  shape held = work.grid;
  held.threads = work.live_blocks;
  batch blocks(held, work.block_threads);
  measurement result;
  result.first_us = blocks.allocate();

  shape ageing = work.grid;
  ageing.steps = work.live_blocks / work.grid.threads;
  for (int turn = 0; turn < 4; ++turn) blocks.replace(ageing, totals);
  timings times;
  while (times.count() < work.rounds && times.warm_sum() <= patience_us) {
    times.add(blocks.replace(work.grid, totals));
  }
  result.peak_live_bytes = blocks.verify(coverage::whole, totals);
  blocks.release();

  result.rounds = times.count();
  result.total_us = times.median();
  return result;
}

// A kernel that frees all that it allocates, in its two forms.
struct self_contained_kernel {
  void (*timed)(shape, size_picker, tally*, no_gauge);
  void (*counted)(shape, size_picker, tally*, live_gauge);
  std::uint32_t blocks_each;  // the most that a thread holds
};

constexpr self_contained_kernel scratch_kernel{use_scratch<no_gauge>, use_scratch<live_gauge>, 1};
constexpr self_contained_kernel churn_kernel{churn<no_gauge>, churn<live_gauge>, churn_blocks};

// Supposes that every thread that fits on the card holds `blocks_each` blocks of the mean size.
std::uint64_t estimate_demand(const workload& work, const self_contained_kernel& kernel) {
  int processors = 0;
  int blocks_per_processor = 0;
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_processor, kernel.timed,
                                                      static_cast<int>(work.block_threads), 0));
  const std::uint32_t resident = processors * blocks_per_processor * work.block_threads;
  const size_picker size_of(work.grid);
  std::uint64_t bytes = 0;
  for (std::uint32_t thread = 0; thread < resident; ++thread) {
    if (takes_part(work.grid, thread)) bytes += size_of(thread);
  }
  return bytes * std::min(kernel.blocks_each, work.grid.steps);
}

std::uint64_t count_peak_bytes(const workload& work, const self_contained_kernel& kernel,
                               const device_array<tally>& totals) {
  const device_array<live_count> live = make_zeroed<live_count>(1);
  kernel.counted<<<blocks_for(work.grid.threads, work.block_threads), work.block_threads>>>(
      work.grid, size_picker(work.grid), totals.get(), live_gauge(live.get()));
  const live_count counted = read(live);
  if (counted.bytes != 0) throw std::logic_error("the count of live bytes did not end at zero");
  return counted.peak_bytes;
}

measurement run_self_contained(const workload& work, const self_contained_kernel& kernel,
                               const device_array<tally>& totals) {
  const size_picker size_of(work.grid);
  const unsigned count = blocks_for(work.grid.threads, work.block_threads);
  kernel.timed<<<1, 1>>>(nobody(), size_of, totals.get(), no_gauge{});

  const stopwatch watch;
  timings times;
  while (times.count() < work.rounds && times.warm_sum() <= patience_us) {
    times.add(watch.microseconds_of([&] {
      kernel.timed<<<count, work.block_threads>>>(work.grid, size_of, totals.get(), no_gauge{});
    }));
  }

  measurement result;
  result.rounds = times.count();
  result.first_us = times.first();
  result.total_us = times.median();
  result.demand_bytes = estimate_demand(work, kernel);
  // Counting takes a round of its own, which could take a slow allocator past the time limit.
  result.peak_live_is_estimate = times.median() > patience_us;
  result.peak_live_bytes =
      result.peak_live_is_estimate ? result.demand_bytes : count_peak_bytes(work, kernel, totals);
  return result;
}

measurement run_fill(const workload& work, const device_array<tally>& totals) {
  measurement result;
  for (const std::uint32_t bytes : work.sizes) {
    shape grid;
    grid.threads = static_cast<std::uint32_t>(work.heap_bytes / bytes);
    grid.min_bytes = grid.max_bytes = bytes;
    batch blocks(grid, work.block_threads);
    const double time = blocks.allocate();
    const std::uint64_t held = blocks.verify(coverage::whole, totals);
    blocks.release();

    if (result.rounds++ == 0) result.first_us = time;
    result.peak_live_bytes = std::max(result.peak_live_bytes, held);
    result.filled_percent.push_back(100.0 * static_cast<double>(held) /
                                    static_cast<double>(work.heap_bytes));
  }
  return result;
}

std::size_t free_device_bytes() {
  std::size_t unused = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&unused, &total));
  return unused;
}

// The CPU time is the whole process's, so CUDA's heap shows what the driver's own threads take.
measurement run_idle(const workload& work, std::size_t free_at_start,
                     const device_array<tally>& totals) {
  measurement result = run_self_contained(work, scratch_kernel, totals);
  result.idle_device_bytes = free_at_start - std::min(free_at_start, free_device_bytes());

  constexpr std::chrono::seconds settling(1);
  constexpr std::chrono::seconds watched(3);
  std::this_thread::sleep_for(settling);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(watched);
  const double busy_seconds = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
  result.idle_core_percent = 100 * busy_seconds / static_cast<double>(watched.count());
  return result;
}

measurement run(const workload& work) {
  const device_array<tally> totals = make_zeroed<tally>(1);
  const std::size_t free_at_start = free_device_bytes();
  heap::prepare(work);

  measurement result;
  switch (work.kind) {
    case pattern::batch:
    case pattern::survivors:
      result = run_batches(work, totals);
      break;
    case pattern::scratch:
      result = run_self_contained(work, scratch_kernel, totals);
      break;
    case pattern::churn:
      result = run_self_contained(work, churn_kernel, totals);
      break;
    case pattern::steady:
      result = run_steady(work, totals);
      break;
    case pattern::fill:
      result = run_fill(work, totals);
      break;
    case pattern::idle:
      result = run_idle(work, free_at_start, totals);
      break;
    default:
      result = programs::run(work);
  }
  const tally final_totals = read(totals);
  result.nulls += final_totals.nulls;
  result.corrupt += final_totals.corrupt;
  result.mapped_bytes = heap::mapped_bytes();
  return result;
}

int print_gpu() {
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, 0); status != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return no_gpu_status;
  }
  std::printf("%s, CUDA %d.%d\n", properties.name, CUDART_VERSION / 1000,
              CUDART_VERSION % 1000 / 10);
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("takes one workload; see bench --help");
  const std::string argument = argv[1];
  if (argument == bench::name_the_gpu) return bench::print_gpu();
  std::puts(bench::to_json_text(bench::run(bench::parse_workload(argument))).c_str());
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
