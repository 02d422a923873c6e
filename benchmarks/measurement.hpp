// What a worker process reports, and the JSON that carries it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

// Times are in microseconds, and all but the first round's are medians over the rounds.
struct measurement {
  std::uint32_t rounds = 0;
  double total_us = 0;
  double malloc_us = 0;  // zero, like free_us, where one kernel does both
  double free_us = 0;
  double first_us = 0;  // the first kernel that allocates, or a program's round, from an empty heap
  std::uint64_t nulls = 0;
  std::uint64_t corrupt = 0;           // blocks, or a program's rounds that gave a wrong answer
  std::uint64_t peak_live_bytes = 0;   // as requested; not counted for a program
  bool peak_live_is_estimate = false;  // a round was too slow to count, so it is `demand_bytes`
  std::uint64_t demand_bytes = 0;  // scratch, churn: what the threads that fit on the card ask for
  std::uint64_t mapped_bytes = 0;  // lanemalloc: at the end, metadata included
  std::vector<double> filled_percent;   // fill: the share of the heap granted in each phase
  std::uint64_t idle_device_bytes = 0;  // idle: how far the card's free memory fell
  double idle_core_percent = 0;         // idle: the CPU time of the whole process
};

std::string to_json_text(const measurement& result);

// Throws std::exception where the text is not one.
measurement parse_measurement(const std::string& json);

// A worker given this argument prints the GPU's name, or ends with this status if there is none.
inline constexpr const char* name_the_gpu = "--gpu";
inline constexpr int no_gpu_status = 77;

}  // namespace bench
