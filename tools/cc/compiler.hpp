// `lanemalloc cc`: builds a C or C++ program and the runtime into an image.
#pragma once

#include <string>
#include <vector>

#include "toolchain/installation.hpp"

namespace lanemalloc::detail::standalone {

struct build_request {
  std::vector<std::string> words;  // sources, and options for clang
  std::string architecture;        // empty for this machine's GPU
  std::string output = "a.img";
};

// Throws if no image was written.
void build_program(const build_request& request, const installation& own);

}  // namespace lanemalloc::detail::standalone
