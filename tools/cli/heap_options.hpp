// The option table on a command line.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <map>
#include <string>

#include "heap/option_table.hpp"

namespace lanemalloc::detail {

// Those that are given go into `values`, by their names in the table.
inline void add_heap_options(CLI::App& command, std::map<std::string, std::string>& values) {
  for (const option& entry : option_table()) {
    const std::string flag = std::string("--") + entry.name;
    const std::string help = fmt::format("{} ({})", entry.meaning, entry.variable);
    CLI::Option* added = entry.bare == nullptr ? command.add_option(flag, help)->type_name("VALUE")
                                               : command.add_flag(flag, help);
    // CLI11 gives "true" for a flag that has no `=value`.
    added->take_last()->each([&](const std::string& value) {
      values[entry.name] = entry.bare != nullptr && value == "true" ? entry.bare : value;
    });
  }
}

}  // namespace lanemalloc::detail
