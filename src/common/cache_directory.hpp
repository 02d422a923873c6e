// Where relinked modules and OpenMP's objects are kept between runs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "common/user_input.hpp"

namespace lanemalloc::detail {

// Empty if there is to be no cache. Absolute, since the program may change its directory.
inline std::filesystem::path cache_directory() {
  const std::string chosen = environment_variable("LANEMALLOC_CACHE");
  const std::optional<bool> on = parse_switch(chosen);
  if (on && !*on) return {};
  if (!on && !chosen.empty()) {
    std::error_code ignored;
    return std::filesystem::absolute(chosen, ignored);
  }
  const std::filesystem::path shared = environment_variable("XDG_CACHE_HOME");
  if (shared.is_absolute()) return shared / "lanemalloc";
  const std::filesystem::path home = environment_variable("HOME");
  return home.is_absolute() ? home / ".cache/lanemalloc" : std::filesystem::path();
}

}  // namespace lanemalloc::detail
