// Where the headers, libraries and sources that belong to this command are.
#pragma once

#include <filesystem>

namespace lanemalloc::detail {

struct installation {
  std::filesystem::path include_directory;
  std::filesystem::path library_directory;
  // Has standalone/ and mlir/, with what the command compiles for each program.
  std::filesystem::path source_directory;
};

// Looks around the command itself, as in an installed prefix and then as in a build tree, so that
// either can be moved. Throws if neither is there.
installation find_installation();

// Each throws if its library is not there.
std::filesystem::path find_override_library();
std::filesystem::path find_hip_library();
// It needs no other part of the installation.
std::filesystem::path find_preload_library();

}  // namespace lanemalloc::detail
