// Whole numbers on a command line.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>

namespace lanemalloc::detail {

// For `CLI::Option::transform`. CLI11 would read 010 as octal, and `seq -w` writes such numbers.
inline CLI::Validator decimal() {
  const auto drop_leading_zeros = [](std::string& text) {
    const std::size_t first = std::min(text.find_first_not_of(" \t+"), text.size());
    while (text[first] == '0' && text[first + 1] >= '0' && text[first + 1] <= '9') {
      text.erase(first, 1);
    }
    return std::string();
  };
  return {drop_leading_zeros, ""};
}

}  // namespace lanemalloc::detail
