// The compilers that can offload OpenMP, and what each one lacks.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "toolchain/toolchain.hpp"

namespace lanemalloc::detail {

struct openmp_toolchain {
  std::filesystem::path compiler;
  std::string version;
  int major = 0;
  // What any program needs to offload to the architecture, when it is compiled and when linked.
  // For GCC, the caller adds -fopenmp or -fopenacc.
  tools::words offloading;
  tools::words linking;
};

// Each takes the compiler that is `named`, or else the latest on PATH that has all the parts that
// `architecture` needs. If there is none it throws, saying what to install. It compiles nothing.
openmp_toolchain find_openmp_clang(const std::string& architecture,
                                   const std::optional<std::string>& named = {});
openmp_toolchain find_openmp_gcc(const std::string& architecture,
                                 const std::optional<std::string>& named = {});

}  // namespace lanemalloc::detail
