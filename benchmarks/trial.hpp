// One workload on one allocator, in a process of its own, and the verdict on it.
#pragma once

#include <filesystem>
#include <string>

#include "measurement.hpp"
#include "workload.hpp"

namespace bench {

enum class ending { finished, timed_out, crashed };

struct trial {
  std::string allocator;  // its worker is bench-ALLOCATOR
  ending end = ending::finished;
  measurement result;  // where it finished
  std::string errors;  // what the worker wrote to standard error

  bool finished() const { return end == ending::finished; }
};

std::filesystem::path worker_path(const std::filesystem::path& workers,
                                  const std::string& allocator);

trial run_trial(const std::filesystem::path& workers, const std::string& allocator,
                const workload& work, unsigned seconds);

// Why this trial fails the benchmark; empty if it does not. Being slow never does.
std::string fault_of(const workload& work, const trial& run);

}  // namespace bench
