#include "toolchain/installation.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "common/fs.hpp"

namespace lanemalloc::detail {

namespace {

fs::path from_bin(const char* path) {
  return (fs::read_symlink("/proc/self/exe").parent_path() / path).lexically_normal();
}

fs::path built_with_nvcc(fs::path library) {
  if (fs::exists(library)) return library;
  throw std::runtime_error(
      fmt::format("this copy has no {}, as if built without nvcc; rebuild it with nvcc on the PATH",
                  library.filename().string()));
}

}  // namespace

installation find_installation() {
  const installation installed{.include_directory = from_bin(LANEMALLOC_INSTALLED_INCLUDE),
                               .library_directory = from_bin(LANEMALLOC_INSTALLED_LIB),
                               .source_directory = from_bin(LANEMALLOC_INSTALLED_SOURCES)};
  const installation built{
      .include_directory = from_bin(LANEMALLOC_BUILD_SOURCE_TREE "/include"),
      .library_directory = from_bin(LANEMALLOC_BUILD_LIB),
      .source_directory = from_bin(LANEMALLOC_BUILD_SOURCE_TREE "/integrations")};

  for (const installation& candidate : {installed, built}) {
    if (fs::exists(candidate.include_directory / "lanemalloc/heap.hpp") &&
        fs::exists(candidate.library_directory / "liblanemalloc.a")) {
      return candidate;
    }
  }
  throw std::runtime_error(
      fmt::format("cannot find the headers in {} and the libraries in {}; move the whole prefix, "
                  "or link to the command instead of copying it",
                  installed.include_directory.string(), installed.library_directory.string()));
}

fs::path find_override_library() {
  return built_with_nvcc(find_installation().library_directory / "liblanemalloc_cuda.a");
}

fs::path find_hip_library() {
  fs::path library = find_installation().library_directory / "liblanemalloc_hip.a";
  if (fs::exists(library)) return library;
  throw std::runtime_error(
      "this copy has no liblanemalloc_hip.a, as if built without HIP's headers; rebuild it with "
      "ROCM_PATH set");
}

fs::path find_preload_library() {
  constexpr const char* name = "liblanemalloc_preload.so";
  const fs::path installed = from_bin(LANEMALLOC_INSTALLED_LIB) / name;
  return built_with_nvcc(fs::exists(installed) ? installed : from_bin(LANEMALLOC_BUILD_LIB) / name);
}

}  // namespace lanemalloc::detail
