// The benchmark's output: a table for people, and JSON lines for scripts.
#pragma once

#include <string>
#include <vector>

#include "trial.hpp"

namespace bench {

class table {
 public:
  table(const std::vector<workload>& workloads, std::vector<std::string> allocators,
        unsigned seconds);

  std::string header() const;
  // The side-by-side figures, and then a line for each thing that a figure does not say.
  std::string row(const workload& work, const std::vector<trial>& trials) const;

 private:
  std::string cell(const workload& work, const trial& run) const;

  std::vector<std::string> allocators_;
  unsigned seconds_;
  std::size_t name_width_;
};

// Each line names its card and time limit, so that it can be read without the others.
std::string json_line(const workload& work, const trial& run, const std::string& card,
                      unsigned seconds);

}  // namespace bench
