// Child processes with a time limit.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace bench {

struct process_result {
  bool timed_out = false;
  int status = 0;  // as a shell gives it: 128 + n for signal n
  std::string output;
  std::string errors;
};

// `variables` are added to the environment. The caller must have no other thread.
process_result run_process(const std::filesystem::path& program, const std::string& argument,
                           const std::map<std::string, std::string>& variables, unsigned seconds);

}  // namespace bench
