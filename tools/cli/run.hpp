// `lanemalloc run`: a program that was built without lanemalloc, on its heap.
#pragma once

#include <map>
#include <span>
#include <stdexcept>
#include <string>

namespace lanemalloc::detail {

// With the exit status that a shell would give.
class cannot_run : public std::runtime_error {
 public:
  cannot_run(const std::string& reason, int exit_status)
      : std::runtime_error(reason), status(exit_status) {}

  int status;
};

// Replaces this process with the program, so that its status and signals are the program's own.
// `options` are by their names in the option table. A null pointer follows `command`.
[[noreturn]] void run_program(const std::map<std::string, std::string>& options,
                              std::span<char* const> command);

}  // namespace lanemalloc::detail
