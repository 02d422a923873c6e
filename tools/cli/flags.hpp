// `lanemalloc flags`: the compiler options that replace malloc and new in device code.
#pragma once

#include <optional>
#include <string>

namespace lanemalloc::detail {

struct flags_request {
  std::string toolchain = "nvcc";
  std::optional<std::string> architecture;
  std::optional<std::string> compiler;
};

// One line, for a shell to split into words, that serves both compiling and linking. Throws if the
// request cannot be met.
std::string compiler_flags(const flags_request& request);

}  // namespace lanemalloc::detail
