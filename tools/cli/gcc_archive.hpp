// The allocator as a library for GCC's nvptx linker.
#pragma once

#include <string>

namespace lanemalloc::detail::openmp {

// Empty if lanemalloc was built without nvcc.
std::string gcc_archive();

}  // namespace lanemalloc::detail::openmp
