#include "toolchain/search.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "common/fs.hpp"
#include "common/user_input.hpp"

namespace lanemalloc::detail::tools {
namespace {

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_program(const fs::path& path) { return is_file(path) && access(path.c_str(), X_OK) == 0; }

std::optional<fs::path> find_in(const std::vector<fs::path>& directories, const std::string& name,
                                bool is_wanted(const fs::path&)) {
  for (const fs::path& directory : directories) {
    if (is_wanted(directory / name)) return fs::absolute(directory / name);
  }
  return std::nullopt;
}

std::vector<fs::path> search_path() {
  return std::getenv("PATH") == nullptr ? std::vector<fs::path>{"/usr/bin"}
                                        : directories_in("PATH");
}

}  // namespace

std::vector<fs::path> directories_in(const char* variable) {
  std::vector<fs::path> directories;
  std::istringstream list(environment_variable(variable));
  for (std::string directory; std::getline(list, directory, ':');) {
    directories.emplace_back(directory);
  }
  return directories;
}

std::optional<fs::path> find_file(const std::vector<fs::path>& directories,
                                  const std::string& name) {
  return find_in(directories, name, is_file);
}

std::optional<fs::path> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  return find_in(is_path ? std::vector{fs::path()} : search_path(), name, is_program);
}

std::vector<fs::path> find_compilers(const std::string& name,
                                     const std::optional<std::string>& chosen) {
  std::vector<fs::path> found;
  for (int version = 40; version >= 12 && !chosen; --version) {
    if (auto path = find_program(name + "-" + std::to_string(version))) found.push_back(*path);
  }
  if (auto path = find_program(chosen.value_or(name))) found.push_back(*path);
  return found;
}

std::optional<fs::path> find_cuda_tool(const std::string& name) {
  std::string root = environment_variable("CUDA_HOME");
  if (root.empty()) root = environment_variable("CUDA_PATH");
  std::vector<fs::path> directories = search_path();
  directories.push_back(fs::path(root.empty() ? "/usr/local/cuda" : root) / "bin");
  return find_in(directories, name, is_program);
}

std::optional<fs::path> find_cuda_toolkit() {
  const std::optional<fs::path> nvcc = find_cuda_tool("nvcc");
  return nvcc ? std::optional(fs::canonical(*nvcc).parent_path().parent_path()) : std::nullopt;
}

std::optional<fs::path> find_cuda_libraries() {
  const std::optional<fs::path> root = find_cuda_toolkit();
  if (!root) return std::nullopt;
  const auto library = find_file({*root / "lib64", *root / "lib"}, "libcudart_static.a");
  return library ? std::optional(library->parent_path()) : std::nullopt;
}

// The runtime of `lanemalloc cc` relies on how this version lowers atomics and variadic calls.
fs::path find_llvm(const char* command) {
  const std::string chosen = environment_variable("LANEMALLOC_CLANG");
  const std::vector<fs::path> found = find_compilers("clang", chosen.empty() ? "clang-22" : chosen);
  if (!found.empty()) return fs::canonical(found.front()).parent_path();
  if (!chosen.empty()) {
    throw std::runtime_error(
        fmt::format("LANEMALLOC_CLANG is '{}', which is not a program", chosen));
  }
  throw std::runtime_error(fmt::format(
      "{} needs LLVM 22: install clang-22 and llvm-22, or set LANEMALLOC_CLANG to its clang",
      command));
}

}  // namespace lanemalloc::detail::tools
