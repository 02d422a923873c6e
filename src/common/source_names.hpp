// The names of a program's functions and files.
#pragma once

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

namespace lanemalloc::detail {

// Whether inlined code from there is the allocator's or a container's, and not the program's.
inline bool is_library_source(std::string_view path) {
  return std::ranges::any_of(
      std::array{"include/lanemalloc/", "/include/c++/", "/include/cuda/", "/include/cccl/"},
      [&](const char* part) { return path.find(part) != std::string_view::npos; });
}

inline std::string demangled(const std::string& name) {
  // Without the prefix, a name such as "f" would be taken for that of a type.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

}  // namespace lanemalloc::detail
