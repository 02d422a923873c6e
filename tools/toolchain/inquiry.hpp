// Asks a program about itself.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "common/process.hpp"

namespace lanemalloc::detail::tools {

// What `program option` prints. It may be anything that has a compiler's name, so it is cut short.
inline std::string answer_of(const std::filesystem::path& program, const std::string& option) {
  const process_result run = run_process({program, option}, {.seconds = 5, .file_bytes = 1 << 16});
  return run.output + run.errors;
}

// What follows `label` in the answer to `--version`, such as "13.0", or nothing.
inline std::string version_of(const std::filesystem::path& program, const std::string& label) {
  const std::string output = answer_of(program, "--version");
  const std::size_t found = output.find(label);
  if (found == std::string::npos) return {};
  const std::string rest = output.substr(found + label.size());
  return rest.substr(0, rest.find_first_not_of("0123456789."));
}

inline std::string first_line_of(const std::filesystem::path& program, const std::string& option) {
  const std::string output = answer_of(program, option);
  return output.substr(0, output.find('\n'));
}

// Such as 13 for "13.0", or 0 if there is none.
inline int leading_number(const std::string& text) {
  return static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
}

}  // namespace lanemalloc::detail::tools
