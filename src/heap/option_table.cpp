#include "heap/option_table.hpp"

#include <array>
#include <charconv>
#include <lanemalloc/heap.hpp>

#include "common/user_input.hpp"
#include "driver/driver.hpp"

namespace lanemalloc::detail {
namespace {

constexpr const char* size_forms =
    "a size such as 1048576, 512M, 512 MiB or 1.5gb (below 2^64 bytes), or a share of the device's "
    "memory such as 50% (up to 100%)";

template <std::optional<memory_size> settings::* Field>
bool read_size(std::string_view text, settings& into) {
  into.*Field = parse_size(text);
  return (into.*Field).has_value();
}

bool read_check(std::string_view text, settings& into) {
  const std::optional<bool> on = parse_switch(text);
  into.check = on.value_or(false);
  return on.has_value();
}

bool read_error_status(std::string_view text, settings& into) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), into.error_status);
  return failure == std::errc() && end == text.end() && into.error_status >= 0 &&
         into.error_status <= 255;
}

bool read_leaks(std::string_view text, settings& into) {
  const std::string word = lower_case(text);
  into.leaks_fail = word == "fail";
  return into.leaks_fail || word == "report";
}

// Whoever writes "1" wants a profile, and not a file of that name.
bool read_profile(std::string_view text, settings& into) {
  const std::optional<bool> on = parse_switch(text);
  into.profile_file = text;
  if (on) into.profile_file = *on ? "lanemalloc.lmprof" : "";
  return on || text.find_first_not_of("0123456789") != std::string_view::npos;
}

// A bare number is far more likely a mistaken level than a file.
bool read_stats(std::string_view text, settings& into) {
  const std::optional<bool> on = parse_switch(text);
  into.prints_stats = on.value_or(false);
  into.stats_file = on ? "" : text;
  return on || text.find_first_not_of("0123456789") != std::string_view::npos;
}

bool read_on_oom(std::string_view text, settings& into) {
  const std::string word = lower_case(text);
  into.traps_on_oom = word == "trap";
  return into.traps_on_oom || word == "null";
}

bool read_placement(std::string_view text, settings& into) {
  const std::string word = lower_case(text);
  into.is_on_host = word == "host";
  return into.is_on_host || word == "device";
}

constexpr std::array table{
    option{.name = "limit",
           .variable = "LANEMALLOC_LIMIT",
           .meaning = "the most memory that a heap may take, metadata included",
           .accepted = size_forms,
           .bare = nullptr,
           .read = read_size<&settings::limit>},
    option{.name = "reserve",
           .variable = "LANEMALLOC_RESERVE",
           .meaning = "memory to map up front, metadata included",
           .accepted = size_forms,
           .bare = nullptr,
           .read = read_size<&settings::reserve>},
    option{.name = "stats",
           .variable = "LANEMALLOC_STATS",
           .meaning = "print a summary at exit, or write it to a file as JSON",
           .accepted = "1 to print, 0 not to, or the name of a file",
           .bare = "1",
           .read = read_stats},
    option{.name = "check",
           .variable = "LANEMALLOC_CHECK",
           .meaning = "check for overruns, writes after free and leaks",
           .accepted = "1 or 0 (also on, off, yes, no, true or false)",
           .bare = "1",
           .read = read_check},
    option{.name = "error-status",
           .variable = "LANEMALLOC_ERROR_STATUS",
           .meaning = "the exit status of a checked run that finds an error",
           .accepted = "a number up to 255, or 0 to leave the status alone",
           .bare = nullptr,
           .read = read_error_status},
    option{.name = "leaks",
           .variable = "LANEMALLOC_LEAKS",
           .meaning = "whether leaks fail a checked run, or are only reported",
           .accepted = "fail or report",
           .bare = nullptr,
           .read = read_leaks},
    option{.name = "profile",
           .variable = "LANEMALLOC_PROFILE",
           .meaning = "record who allocates what, in a file for `lanemalloc report`",
           .accepted = "the name of a file",
           .bare = nullptr,
           .read = read_profile},
    option{.name = "on-oom",
           .variable = "LANEMALLOC_ON_OOM",
           .meaning = "what a request that cannot be met does",
           .accepted = "null or trap",
           .bare = nullptr,
           .read = read_on_oom},
    option{.name = "placement",
           .variable = "LANEMALLOC_PLACEMENT",
           .meaning = "keep blocks on the device, or in host memory that both sides can use",
           .accepted = "device or host",
           .bare = nullptr,
           .read = read_placement},
};

// `spelling` is the name that the user wrote: the option's, or its variable's.
void read_or_throw(const option& entry, const char* spelling, std::string_view text,
                   settings& into) {
  if (entry.read(trimmed(text), into)) return;
  throw error("lanemalloc: bad value \"" + std::string(text) + "\" for " + spelling +
              ": expected " + entry.accepted);
}

}  // namespace

std::span<const option> option_table() { return table; }

void apply_option(std::string_view name, std::string_view text, settings& into) {
  std::string names;
  for (const option& entry : table) {
    if (name == entry.name) {
      read_or_throw(entry, entry.name, text, into);
      return;
    }
    names.append(names.empty() ? "" : ", ").append(entry.name);
  }
  throw error("lanemalloc: unknown option \"" + std::string(name) + "\": expected one of " + names);
}

std::uint64_t bytes_on(int device, const memory_size& size) {
  return size.percent ? size.on_device_with(open_driver(device)->totals().total) : size.bytes;
}

settings read_settings(const std::map<std::string, std::string>& given) {
  settings result;
  for (const option& entry : table) {
    if (const auto found = given.find(entry.name); found != given.end()) {
      read_or_throw(entry, entry.name, found->second, result);
      continue;
    }
    const std::string text = environment_variable(entry.variable);
    if (!trimmed(text).empty()) read_or_throw(entry, entry.variable, text, result);
  }
  return result;
}

}  // namespace lanemalloc::detail
