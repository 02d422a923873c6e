#include "report/names.hpp"

#include <fmt/format.h>

#include <optional>

namespace lanemalloc::detail::reporting {
namespace {

constexpr std::string_view ellipsis = "...";

unsigned byte_at(std::string_view text, std::size_t at) {
  return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
}

bool is_within_character(std::string_view text, std::size_t at) {
  return (byte_at(text, at) & 0xc0) == 0x80;
}

// Unicode's line and paragraph separators, and its controls of direction.
bool disturbs_line(unsigned code) {
  return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// With an ellipsis for what is in more than `levels` pairs of brackets. Nothing if the brackets do
// not pair up, as with operator<.
std::optional<std::string> folded(std::string_view name, int levels) {
  std::string kept;
  int level = 0;
  bool is_folding = false;
  for (const char letter : name) {
    if (letter == '>' || letter == ')') --level;
    if (level < 0) return std::nullopt;
    if (level <= levels) {
      kept += letter;
    } else if (!is_folding) {
      kept += ellipsis;
    }
    is_folding = level > levels;
    if (letter == '<' || letter == '(') ++level;
  }
  return level == 0 ? std::optional(kept) : std::nullopt;
}

// GCC's and clang's name for one would be folded as if it were a list of parameters.
std::string without_anonymous_namespaces(std::string_view name) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  std::string kept;
  for (auto at = name.find(anonymous); at != std::string_view::npos; at = name.find(anonymous)) {
    kept += name.substr(0, at);
    name.remove_prefix(at + anonymous.size());
  }
  return kept.append(name);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const unsigned first = byte_at(text, at);
    const unsigned second = byte_at(text, at + 1);
    const unsigned of_three = 0x2000 | ((second & 0x3f) << 6) | (byte_at(text, at + 2) & 0x3f);
    if (first < 0x20 || first == 0x7f) {
      shown += fmt::format("\\x{:02x}", first);
    } else if (first == 0xc2 && second >= 0x80 && second < 0xa0) {
      shown += fmt::format("\\u{:04x}", second);
      at += 1;
    } else if (first == 0xe2 && disturbs_line(of_three)) {
      shown += fmt::format("\\u{:04x}", of_three);
      at += 2;
    } else {
      shown += text[at];
    }
  }
  return shown;
}

std::string short_text(std::string_view text, std::size_t width) {
  std::string shown = printable(text);
  if (shown.size() <= width) return shown;
  std::size_t begin = (width - ellipsis.size()) / 2;
  std::size_t end = shown.size() - begin;
  while (begin > 0 && is_within_character(shown, begin)) --begin;
  while (is_within_character(shown, end)) ++end;
  return shown.replace(begin, end - begin, ellipsis);
}

std::string short_name(std::string_view name, std::size_t width) {
  const std::string whole = without_anonymous_namespaces(printable(name));
  std::string shown = whole;
  for (int levels = 3; levels >= 0 && shown.size() > width; --levels) {
    shown = folded(whole, levels).value_or(whole);
  }
  return short_text(shown, width);
}

std::string short_path(std::string_view path, std::size_t width) {
  std::string shown = printable(path);
  if (shown.size() <= width) return shown;
  const std::size_t slash = shown.find('/', shown.size() - width + ellipsis.size());
  if (slash != std::string::npos) return shown.replace(0, slash, ellipsis);
  return short_text(shown.substr(shown.rfind('/') + 1), width);
}

}  // namespace lanemalloc::detail::reporting
