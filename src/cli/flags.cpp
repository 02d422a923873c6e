#include "flags.hpp"

#include <fmt/core.h>

#include <regex>
#include <stdexcept>

#include "installation.hpp"

namespace lanemalloc::detail {
namespace {

// A shell splits the output of $(...) at white space and expands its wildcards, and quotes in it do
// not help. nvcc splits its options at commas.
std::string as_one_word(const std::filesystem::path& path) {
  std::string word = path.string();
  if (word.find_first_of(" \t\n,*?[") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "the path '{}' would not survive $(lanemalloc flags); move lanemalloc to a path with no "
        "white space, comma or wildcard, or use the CMake package",
        word));
  }
  return word;
}

std::string architecture_flag(const std::string& architecture) {
  if (!std::regex_match(architecture, std::regex("sm_[0-9]{2,3}[af]?"))) {
    throw std::runtime_error(
        fmt::format("--arch takes a name such as sm_90, not '{}'", architecture));
  }
  return "-arch=" + architecture + " ";
}

std::string nvcc_flags(const flags_request& request) {
  std::string flags = request.architecture ? architecture_flag(*request.architecture) : "";

  const installation found = find_installation();
  if (!std::filesystem::exists(found.override_directory / "liblanemalloc_override.a")) {
    throw std::runtime_error(
        "this copy was built without nvcc, so it has no drop-in; rebuild it with nvcc on the PATH");
  }
  flags += fmt::format("-I{} --pre-include=lanemalloc/override/nvcc.hpp -L{}",
                       as_one_word(found.include_directory), as_one_word(found.override_directory));
  if (found.runtime_directory != found.override_directory) {
    flags += " -L" + as_one_word(found.runtime_directory);
  }
  return flags + " -llanemalloc_override -llanemalloc -Xlinker=" LANEMALLOC_WRAP_OPTIONS;
}

}  // namespace

std::string compiler_flags(const flags_request& request) {
  if (request.toolchain == "nvcc") return nvcc_flags(request);
  throw std::runtime_error(
      fmt::format("there are no flags for '{}'; --for takes nvcc", request.toolchain));
}

}  // namespace lanemalloc::detail
