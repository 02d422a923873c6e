#include "runtime/option_table.hpp"

#include <array>
#include <cstdlib>
#include <lanemalloc/heap.hpp>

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

constexpr std::array table{
    option{.name = "limit",
           .variable = "LANEMALLOC_LIMIT",
           .meaning = "the most memory that a heap may take, metadata included",
           .accepted = size_forms,
           .read = read_size<&settings::limit>},
    option{.name = "reserve",
           .variable = "LANEMALLOC_RESERVE",
           .meaning = "memory to map up front, metadata included",
           .accepted = size_forms,
           .read = read_size<&settings::reserve>},
};

// `spelling` is the name that the user wrote: the option's, or its variable's.
void read_or_throw(const option& entry, const char* spelling, std::string_view text,
                   settings& into) {
  if (entry.read(text, into)) return;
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

settings read_settings(const std::map<std::string, std::string>& given) {
  settings result;
  for (const option& entry : table) {
    if (const auto found = given.find(entry.name); found != given.end()) {
      read_or_throw(entry, entry.name, found->second, result);
      continue;
    }
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it races only with the program's own setenv.
    const char* text = std::getenv(entry.variable);
    if (text != nullptr && *text != '\0') read_or_throw(entry, entry.variable, text, result);
  }
  return result;
}

}  // namespace lanemalloc::detail
