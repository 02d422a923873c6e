// The allocator as a library for GCC's nvptx linker.
#pragma once

#include <cstdint>
#include <string>

namespace lanemalloc::detail::openmp {

// GCC runs a warp's lanes differently under each, and a binary has only one.
enum class directives : std::uint8_t { openmp, openacc };

// Empty if lanemalloc was built without nvcc.
std::string gcc_archive(directives model);

}  // namespace lanemalloc::detail::openmp
