// Names and paths from the profiled program, made fit to show.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lanemalloc::detail::reporting {

// With escapes such as \x1b for whatever would drive a terminal, or break or reorder a line.
std::string printable(std::string_view text);

// Each of these is printable, and has at most `width` bytes.

// Drops the middle.
std::string short_text(std::string_view text, std::size_t width);

// Drops a C++ name's arguments, innermost first: "sort<pair<...>>(...)".
std::string short_name(std::string_view name, std::size_t width);

// Drops the leading directories.
std::string short_path(std::string_view path, std::size_t width);

}  // namespace lanemalloc::detail::reporting
