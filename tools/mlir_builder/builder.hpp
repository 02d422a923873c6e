// `lanemalloc mlir`: builds an MLIR program into an executable.
#pragma once

#include <string>
#include <vector>

#include "toolchain/installation.hpp"

namespace lanemalloc::detail::mlir_support {

struct build_request {
  std::string source;
  std::vector<std::string> linked;     // the program's own objects and libraries
  std::string architecture;            // empty for this machine's GPU
  std::string output;                  // empty for the product's usual name
  std::string product = "executable";  // or "lowered" or "allocator"
};

// Throws if nothing was written.
void build(const build_request& request, const installation& own);

// Throws, saying what to install, unless all that `build` needs for an executable is there.
void require_toolchain(const installation& own);

}  // namespace lanemalloc::detail::mlir_support
