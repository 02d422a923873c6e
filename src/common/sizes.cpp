#include "common/sizes.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>

#include "common/user_input.hpp"

namespace lanemalloc::detail {
namespace {

// Text is handled without <cctype> and strtod, whose answers depend on the program's locale.
constexpr std::string_view digits = "0123456789";
constexpr std::string_view spaces = " \t";

// Removes and returns the leading characters of `text` that are in `set`.
std::string_view take(std::string_view& text, std::string_view set) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(set));
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<std::uint64_t> bytes_in_unit(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  unit.remove_prefix(1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "b" || unit == "ib")) {
    return std::nullopt;
  }
  return std::uint64_t{1024} << (10 * power);
}

}  // namespace

std::uint64_t memory_size::on_device_with(std::uint64_t total_bytes) const {
  if (!percent) return bytes;
  return static_cast<std::uint64_t>(static_cast<double>(total_bytes) * *percent / 100);
}

std::optional<memory_size> parse_size(std::string_view text) {
  take(text, spaces);
  const std::string_view whole_digits = take(text, digits);
  std::string_view fraction_digits;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction_digits = take(text, digits);
  }
  if (whole_digits.empty() && fraction_digits.empty()) return std::nullopt;
  take(text, spaces);
  const std::string unit = lower_case(text.substr(0, text.find_last_not_of(spaces) + 1));

  std::uint64_t whole = 0;
  if (std::from_chars(whole_digits.begin(), whole_digits.end(), whole).ec ==
      std::errc::result_out_of_range) {
    return std::nullopt;
  }
  double fraction = 0;
  std::for_each(fraction_digits.rbegin(), fraction_digits.rend(),
                [&](char digit) { fraction = (fraction + (digit - '0')) / 10; });

  if (unit == "%") {
    const double percent = static_cast<double>(whole) + fraction;
    if (percent > 100) return std::nullopt;
    return memory_size{.bytes = 0, .percent = percent};
  }
  const std::optional<std::uint64_t> scale = bytes_in_unit(unit);
  if (!scale || (*scale == 1 && fraction != 0)) return std::nullopt;
  const auto part = static_cast<std::uint64_t>(fraction * static_cast<double>(*scale));
  memory_size size;
  if (__builtin_mul_overflow(whole, *scale, &size.bytes) ||
      __builtin_add_overflow(size.bytes, part, &size.bytes)) {
    return std::nullopt;
  }
  return size;
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array units{" B", " KiB", " MiB", " GiB", " TiB"};
  std::size_t unit = 0;
  auto amount = static_cast<double>(bytes);
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  const long long tenths = std::llround(amount * 10);
  std::string text = std::to_string(tenths / 10);
  if (tenths % 10 != 0) text.append(".").append(std::to_string(tenths % 10));
  return text + units[unit];
}

}  // namespace lanemalloc::detail
