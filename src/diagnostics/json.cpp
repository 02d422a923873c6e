#include "diagnostics/json.hpp"

#include <bit>

namespace lanemalloc::detail::json {
namespace {

// The length of the character that `text` starts with, or zero if it starts with none.
std::size_t character_bytes(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(first);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  unsigned code = first & (0xffU >> length);
  for (const unsigned char each : text.substr(1, length - 1)) {
    if (std::countl_one(each) != 1) return 0;
    code = (code << 6) | (each & 0x3f);
  }
  const unsigned least = length == 2 ? 0x80 : 1U << ((5 * length) - 4);
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

std::string object(std::initializer_list<std::pair<const char*, std::string>> members) {
  std::string text;
  for (const auto& [key, value] : members) {
    text.append(text.empty() ? "\"" : ", \"").append(key).append("\": ").append(value);
  }
  return '{' + text + '}';
}

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (std::size_t length = 0; !text.empty(); text.remove_prefix(length == 0 ? 1 : length)) {
    length = character_bytes(text);
    const auto first = static_cast<unsigned char>(text[0]);
    if (length == 0) {
      result += "\\ufffd";
    } else if (first < ' ') {
      result.append(first < 16 ? "\\u000" : "\\u001").push_back("0123456789abcdef"[first % 16]);
    } else {
      result.append(first == '"' || first == '\\' ? "\\" : "").append(text.substr(0, length));
    }
  }
  return result + '"';
}

}  // namespace lanemalloc::detail::json
