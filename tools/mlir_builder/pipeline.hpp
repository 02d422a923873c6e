// The passes that `lanemalloc mlir` has mlir-opt run.
#pragma once

#include <filesystem>
#include <string>

namespace lanemalloc::detail::mlir_support {

struct pipeline_settings {
  std::string architecture;
  std::filesystem::path allocator;
  // Where MLIR is to look for the vendor's tools and its library of math functions.
  std::filesystem::path toolkit;
  bool has_math_library = false;
  bool has_ptxas = false;
};

// To the LLVM dialect. Its errors are at the program's own ops.
std::string lowering_pipeline(const pipeline_settings& settings);
// From there to a gpu.binary.
std::string code_pipeline(const pipeline_settings& settings);

}  // namespace lanemalloc::detail::mlir_support
