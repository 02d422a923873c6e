// Variables and words as users give them.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace lanemalloc::detail {

// Empty if it is not set. It races only with the program's own setenv.
inline std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Of ASCII letters, whatever the program's locale.
inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

// Nothing if the word means neither on nor off.
inline std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "1" || word == "on" || word == "yes" || word == "true") return true;
  if (word == "0" || word == "off" || word == "no" || word == "false") return false;
  return std::nullopt;
}

}  // namespace lanemalloc::detail
