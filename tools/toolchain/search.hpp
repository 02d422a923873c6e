// Finds this machine's compilers and their files. The paths are absolute.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lanemalloc::detail::tools {

// The directories in a variable such as LIBRARY_PATH.
std::vector<std::filesystem::path> directories_in(const char* variable);
std::optional<std::filesystem::path> find_file(
    const std::vector<std::filesystem::path>& directories, const std::string& name);

// The program that a shell would run.
std::optional<std::filesystem::path> find_program(const std::string& name);
// The programs that have a version after `name`, latest first, and then `name` itself.
std::vector<std::filesystem::path> find_versions(const std::string& name);

// On PATH, or where CUDA_HOME, CUDA_PATH or the toolkit's installer put it.
std::optional<std::filesystem::path> find_nvcc();
// The directory that has nvcc's own `bin`.
std::optional<std::filesystem::path> find_cuda_toolkit();
// Where that toolkit has libcudart_static.a.
std::optional<std::filesystem::path> find_cuda_libraries();

// The latest that has its version in its name, or else clang++.
std::optional<std::filesystem::path> find_clang();
// The directory of LLVM 22's tools. Throws, saying that `command` needs them, if there is none.
std::filesystem::path find_llvm(const char* command);

}  // namespace lanemalloc::detail::tools
