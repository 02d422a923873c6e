#include "run.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <system_error>

#include "common/user_input.hpp"
#include "heap/option_table.hpp"
#include "toolchain/installation.hpp"

namespace lanemalloc::detail {
namespace {

constexpr int not_executable_status = 126;
constexpr int not_found_status = 127;

void set_variable(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), 1) != 0) {
    throw std::system_error(errno, std::generic_category(), name);
  }
}

// Reading them here turns a bad value into an error now, and not into NULLs later.
void export_options(const std::map<std::string, std::string>& options) {
  const settings chosen = read_settings(options);
  for (const option& entry : option_table()) {
    const auto given = options.find(entry.name);
    if (given != options.end()) set_variable(entry.variable, given->second);
    // The program may change its directory.
    if (entry.name == std::string_view("stats") && !chosen.stats_file.empty()) {
      set_variable(entry.variable, std::filesystem::absolute(chosen.stats_file));
    }
    if (entry.name == std::string_view("profile") && !chosen.profile_file.empty()) {
      const std::filesystem::path file = std::filesystem::absolute(chosen.profile_file);
      if (access(file.parent_path().c_str(), W_OK) != 0) {
        throw std::system_error(errno, std::generic_category(),
                                "cannot write the profile to " + file.string());
      }
      set_variable(entry.variable, file);
    }
  }
}

// Last, since a sanitizer's runtime has to be first.
void export_preload() {
  const std::string library = find_preload_library();
  if (library.find_first_of(" :$") != std::string::npos) {
    throw std::runtime_error(
        fmt::format("LD_PRELOAD cannot hold the path '{}'; move lanemalloc to a path with no "
                    "space, colon or dollar sign",
                    library));
  }
  const std::string list = environment_variable("LD_PRELOAD");
  if (list.find(library) != std::string::npos) return;
  set_variable("LD_PRELOAD", list.empty() ? library : list + ":" + library);
}

}  // namespace

void run_program(const std::map<std::string, std::string>& options,
                 std::span<char* const> command) {
  export_options(options);
  export_preload();

  execvp(command[0], command.data());
  const int failure = errno;
  std::string reason = fmt::format("cannot run '{}': {}", command[0], std::strerror(failure));
  if (command.size() > 1 && command[1][0] == '-' && options.contains("stats")) {
    reason += fmt::format("; for a file of statistics, write --stats={}", command[0]);
  }
  throw cannot_run(reason, failure == ENOENT ? not_found_status : not_executable_status);
}

}  // namespace lanemalloc::detail
