// A `lanemalloc::error` starts with "lanemalloc: ", and other exceptions do not. A message has that
// once, whatever was thrown.
#pragma once

#include <cstdio>
#include <exception>
#include <span>
#include <string_view>

namespace lanemalloc::detail {

inline const char* without_prefix(const char* message) noexcept {
  constexpr std::string_view prefix = "lanemalloc: ";
  return std::string_view(message).starts_with(prefix) ? message + prefix.size() : message;
}

// With the prefix, and cut to fit. It allocates nothing, so it serves for std::bad_alloc too.
inline void write_message(std::span<char> to, const std::exception& failure) noexcept {
  std::snprintf(to.data(), to.size(), "lanemalloc: %s", without_prefix(failure.what()));
}

}  // namespace lanemalloc::detail
