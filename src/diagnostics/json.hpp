// Writes JSON. The library has no dependency, since every program that uses it would have it too.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace lanemalloc::detail::json {

// Each value is JSON already.
std::string object(std::initializer_list<std::pair<const char*, std::string>> members);

// An array of `make(item)`, one to a line.
template <class Items, class Make>
std::string array(const Items& items, Make make) {
  std::string text;
  for (const auto& each : items) text.append(text.empty() ? "\n" : ",\n").append(make(each));
  return '[' + text + ']';
}

// A byte that is not part of valid UTF-8 becomes U+FFFD.
std::string quoted(std::string_view text);

}  // namespace lanemalloc::detail::json
