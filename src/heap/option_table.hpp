// The one definition of each option, for the API, the environment and the command line.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/sizes.hpp"

namespace lanemalloc::detail {

// Every option's value, once read.
struct settings {
  std::optional<memory_size> limit;
  std::optional<memory_size> reserve;
  bool check = false;
  int error_status = 23;
  bool leaks_fail = true;
  std::string profile_file;
  bool prints_stats = false;
  std::string stats_file;
  bool traps_on_oom = false;
  bool is_on_host = false;
};

struct option {
  const char* name;      // in the API, and after "--" on the command line
  const char* variable;  // in the environment
  const char* meaning;
  const char* accepted;  // completes "expected ..."
  const char* bare;      // what its flag means with no value; null if it needs one
  bool (*read)(std::string_view text, settings& into);
};

std::span<const option> option_table();

// Throws, naming the option and what it accepts, if the name is unknown or the text does not read.
void apply_option(std::string_view name, std::string_view text, settings& into);

// What a size comes to on a device: any `options::device` but the default.
std::uint64_t bytes_on(int device, const memory_size& size);

// Takes each option from `given` by name, or else from its variable unless that is unset or empty.
settings read_settings(const std::map<std::string, std::string>& given);

}  // namespace lanemalloc::detail
