// Variables and words as users give them.
#pragma once

#include <algorithm>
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

// Without the blanks around it, such as those of a script with Windows line ends.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Nothing if the word means neither on nor off.
inline std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  for (const char* on : {"1", "on", "y", "yes", "t", "true", "enable", "enabled"}) {
    if (word == on) return true;
  }
  for (const char* off : {"0", "off", "n", "no", "f", "false", "disable", "disabled", "none"}) {
    if (word == off) return false;
  }
  return std::nullopt;
}

}  // namespace lanemalloc::detail
