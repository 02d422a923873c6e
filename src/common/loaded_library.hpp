// Finds a library that the program has brought, whichever version that is.
#pragma once

#include <string_view>

namespace lanemalloc::detail {

// The library whose file name starts so, if the process has loaded one. It then stays loaded.
void* find_loaded_library(std::string_view prefix) noexcept;

}  // namespace lanemalloc::detail
