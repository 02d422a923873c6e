#include "installation.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace lanemalloc::detail {

namespace fs = std::filesystem;

installation find_installation() {
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  const auto from_bin = [&](const char* path) { return (bin / path).lexically_normal(); };

  const installation installed{.include_directory = from_bin(LANEMALLOC_INSTALLED_INCLUDE),
                               .runtime_directory = from_bin(LANEMALLOC_INSTALLED_LIB),
                               .override_directory = from_bin(LANEMALLOC_INSTALLED_LIB)};
  const installation built{.include_directory = from_bin(LANEMALLOC_BUILD_INCLUDE),
                           .runtime_directory = from_bin(LANEMALLOC_BUILD_RUNTIME_LIB),
                           .override_directory = from_bin(LANEMALLOC_BUILD_OVERRIDE_LIB)};

  for (const installation& candidate : {installed, built}) {
    if (fs::exists(candidate.include_directory / "lanemalloc/heap.hpp") &&
        fs::exists(candidate.runtime_directory / "liblanemalloc.a")) {
      return candidate;
    }
  }
  throw std::runtime_error(
      fmt::format("cannot find the headers in {} and the libraries in {}; move the whole prefix, "
                  "or link to the "
                  "command instead of copying it",
                  installed.include_directory.string(), installed.runtime_directory.string()));
}

}  // namespace lanemalloc::detail
