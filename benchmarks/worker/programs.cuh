// Runs the small programs. A round is the whole program, from no blocks to no blocks.
#pragma once

#include <memory>
#include <utility>

#include "batch.cuh"
#include "measurement.hpp"
#include "program_kernels.cuh"
#include "timings.hpp"

namespace bench::programs {

// Also sets it to zero.
inline word take_answer() {
  const auto parts = std::make_unique<answer>();
  check(cudaGetLastError());
  check(cudaMemcpyFromSymbol(parts.get(), running_answer, sizeof(answer)));
  word sum = 0;
  for (answer::part& part : parts->parts) sum += std::exchange(part.sum, 0);
  check(cudaMemcpyToSymbol(running_answer, parts.get(), sizeof(answer)));
  return sum;
}

// The kernel with no heap has been launched already. The `kernels` of a round are loaded first,
// which is no part of its time.
template <class Round, class... Kernels>
measurement time_rounds(const workload& work, Round round, Kernels... kernels) {
  const word expected = take_answer();
  cudaFuncAttributes ignored{};
  (check(cudaFuncGetAttributes(&ignored, kernels)), ...);

  measurement result;
  const stopwatch watch;
  timings times;
  while (times.count() < work.rounds && times.warm_sum() <= patience_us) {
    times.add(watch.microseconds_of(round));
    const word nulls_before = result.nulls;
    check(cudaMemcpyFromSymbol(&result.nulls, null_count, sizeof result.nulls));
    // A round that was refused a block cannot have the answer.
    if (take_answer() != expected && result.nulls == nulls_before) ++result.corrupt;
  }
  result.rounds = times.count();
  result.first_us = times.first();
  result.total_us = times.median();
  return result;
}

inline measurement run(const workload& work) {
  const u32 threads = work.grid.threads;
  const u32 steps = work.grid.steps;
  const u32 width = work.block_threads;
  const u32 count = threads / width;

  if (work.kind == pattern::rows) {
    const device_array<list> rows = make_zeroed<list>(threads);
    sum_rows<<<count, width>>>();
    const auto round = [&] {
      write_rows<<<count, width>>>(rows.get());
      drain_lists<<<count, width>>>(rows.get());
    };
    return time_rounds(work, round, write_rows, drain_lists);
  }
  if (work.kind == pattern::cells) {
    const device_array<list> cells = make_zeroed<list>(threads);
    sum_cells<<<count, width>>>(steps);
    const auto round = [&] {
      for (u32 step = 0; step < steps; ++step) step_cells<<<count, width>>>(cells.get(), step);
      drain_lists<<<count, width>>>(cells.get());
    };
    return time_rounds(work, round, step_cells, drain_lists);
  }
  if (work.kind == pattern::map) {
    const device_array<map_node*> map = make_zeroed<map_node*>(threads);
    sum_map<<<count, width>>>(threads);
    const auto round = [&] {
      fill_map<<<count, width>>>(map.get(), threads);
      drain_map<<<count, width>>>(map.get());
    };
    return time_rounds(work, round, fill_map, drain_map);
  }
  if (work.kind == pattern::trees) {
    sum_trees<<<count, width>>>();
    return time_rounds(work, [&] { grow_trees<<<count, width>>>(); }, grow_trees);
  }
  if (work.kind == pattern::temporaries) {
    use_temporaries<false><<<count, width>>>(steps, work.longest);
    const auto round = [&] { use_temporaries<true><<<count, width>>>(steps, work.longest); };
    return time_rounds(work, round, use_temporaries<true>);
  }
  const device_array<u32> table = make_zeroed<u32>(table_entries);
  walk_table<false><<<count, width>>>(table.get());
  const auto round = [&] { walk_table<true><<<count, width>>>(table.get()); };
  return time_rounds(work, round, walk_table<true>);
}

}  // namespace bench::programs
