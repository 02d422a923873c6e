// Finds a library that the program has brought, whichever version that is.
#pragma once

#include <cstdint>
#include <string_view>

namespace lanemalloc::detail {

// The library whose file name starts so, if the process has loaded one. It then stays loaded.
void* find_loaded_library(std::string_view prefix) noexcept;

struct binary_place {
  const char* path = nullptr;  // empty for the program, and null if there is no such binary
  std::uintptr_t offset = 0;   // from where it was loaded
};

// The program or library that `address` lies in. Unlike dladdr, it does not wait for the
// constructors of another thread's dlopen.
binary_place place_of(const void* address) noexcept;

}  // namespace lanemalloc::detail
