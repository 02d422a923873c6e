// Reading JSON that may be damaged.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lanemalloc::detail::reporting {

// Its message says where, and quotes nothing from the file.
struct damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The parser has no limit of its own, and would take gigabytes for a file of brackets.
inline bool nests_too_deeply(std::string_view text) {
  constexpr int most_levels = 64;
  int level = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (letter == ']' || letter == '}') --level;
    if (letter == '[' || letter == '{') ++level;
    if (level > most_levels) return true;
  }
  return false;
}

inline nlohmann::json parse_json(std::string_view text) {
  if (nests_too_deeply(text)) throw damage("it is nested too deeply");
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& failure) {
    if (failure.byte > text.size()) throw damage("it is cut short");
    throw damage(fmt::format("it is not JSON in UTF-8 at byte {}", failure.byte));
  } catch (const nlohmann::json::out_of_range&) {
    throw damage("a number is out of range");
  }
}

// A value in a document that outlives it, and the way there, such as sites[2].line.
class checked_json {
 public:
  explicit checked_json(const nlohmann::json& value, std::string path = "")
      : value_(&value), path_(std::move(path)) {}

  checked_json operator[](const char* key) const {
    require(value_->is_object(), "an object");
    std::string path = path_.empty() ? key : path_ + "." + key;
    const auto found = value_->find(key);
    if (found == value_->end()) throw damage(path + " is missing");
    return checked_json(*found, std::move(path));
  }

  // What `read` makes of each item of a list.
  template <class Read>
  auto list(Read read) const {
    require(value_->is_array(), "a list");
    std::vector<decltype(read(*this))> items;
    for (const nlohmann::json& item : *value_) {
      items.push_back(read(checked_json(item, fmt::format("{}[{}]", path_, items.size()))));
    }
    return items;
  }

  [[nodiscard]] bool is_null() const { return value_->is_null(); }

  [[nodiscard]] std::string text() const {
    require(value_->is_string(), "a string");
    return value_->get<std::string>();
  }

  // A tool that has rewritten the file may spell a whole number as 64.0 or 1e+17.
  [[nodiscard]] std::uint64_t count() const {
    if (value_->is_number_unsigned()) return value_->get<std::uint64_t>();
    const double number = value_->is_number() ? value_->get<double>() : -1;
    require(number >= 0 && number < 0x1p64 && number == std::floor(number),
            "a whole number from 0 to 2^64 - 1");
    return static_cast<std::uint64_t>(number);
  }

  [[nodiscard]] double seconds() const {
    constexpr double centuries = 1e10;
    const double number = value_->is_number() ? value_->get<double>() : -1;
    require(number >= 0 && number < centuries, "a time in seconds");
    return number;
  }

  void require(bool holds, std::string_view expected) const {
    if (!holds) throw damage(fmt::format("{} is not {}", path_, expected));
  }

 private:
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace lanemalloc::detail::reporting
