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
// The one that is `chosen`, if any is. Otherwise the programs that have a version after `name`,
// latest first, and then `name` itself.
std::vector<std::filesystem::path> find_compilers(const std::string& name,
                                                  const std::optional<std::string>& chosen = {});

// On PATH, or else in the toolkit that CUDA_HOME or CUDA_PATH names, or else in /usr/local/cuda.
std::optional<std::filesystem::path> find_cuda_tool(const std::string& name);
// The directory that has nvcc's own `bin`.
std::optional<std::filesystem::path> find_cuda_toolkit();
// Where that toolkit has libcudart_static.a.
std::optional<std::filesystem::path> find_cuda_libraries();

// The directory of LLVM 22's tools. Throws, saying that `command` needs them, if there is none.
std::filesystem::path find_llvm(const char* command);

}  // namespace lanemalloc::detail::tools
