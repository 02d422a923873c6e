// Reads MessagePack, in which a code object describes its kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "driver/hsa/api.hpp"

namespace lanemalloc::detail::hsa {

[[noreturn]] inline void fail_as_damaged() { fail("the code object is damaged"); }

// Removes the first `count` bytes of `rest`, and returns them.
inline std::string_view take(std::string_view& rest, std::uint64_t count) {
  if (count > rest.size()) fail_as_damaged();
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

// A value of any type. What its type lacks is zero or empty. It points into the bytes that it is
// read from.
class packed_value {
 public:
  packed_value() = default;

  // Removes one value from `rest`.
  explicit packed_value(std::string_view& rest, unsigned depth = 0) {
    if (depth > deepest) fail_as_damaged();
    const auto big_endian = [&](unsigned bytes) {
      std::uint64_t value = 0;
      for (const char byte : take(rest, bytes)) {
        value = (value << 8) | static_cast<unsigned char>(byte);
      }
      return value;
    };
    const std::uint64_t tag = big_endian(1);
    const auto is_in = [&](unsigned first, unsigned last) { return tag >= first && tag <= last; };
    std::uint64_t count = 0;

    if (tag < 0x80) {
      number_ = tag;
    } else if (tag < 0x90) {  // a short map
      count = 2 * (tag - 0x80);
    } else if (tag < 0xa0) {  // a short array
      count = tag - 0x90;
    } else if (tag < 0xc0) {
      text_ = take(rest, tag - 0xa0);
    } else if (is_in(0xc2, 0xc3)) {  // false and true
      number_ = tag - 0xc2;
    } else if (is_in(0xc4, 0xc6)) {  // bytes
      text_ = take(rest, big_endian(1U << (tag - 0xc4)));
    } else if (is_in(0xca, 0xcb)) {  // floating point
      take(rest, 4U << (tag - 0xca));
    } else if (is_in(0xcc, 0xd3)) {  // unsigned, then signed
      number_ = big_endian(1U << (tag % 4));
    } else if (is_in(0xd9, 0xdb)) {
      text_ = take(rest, big_endian(1U << (tag - 0xd9)));
    } else if (is_in(0xdc, 0xdd)) {  // an array
      count = big_endian(2U << (tag - 0xdc));
    } else if (is_in(0xde, 0xdf)) {  // a map
      count = 2 * big_endian(2U << (tag - 0xde));
    } else if (tag != 0xc0 && tag < 0xe0) {  // neither nil nor a small negative number
      fail_as_damaged();
    }
    for (; count > 0; --count) items_.emplace_back(rest, depth + 1);
  }

  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  // A map's are its keys and values in turn.
  [[nodiscard]] const std::vector<packed_value>& items() const { return items_; }

  // Null if it is absent.
  [[nodiscard]] const packed_value* find(std::string_view key) const {
    for (std::size_t at = 0; at + 1 < items_.size(); at += 2) {
      if (items_[at].text_ == key) return &items_[at + 1];
    }
    return nullptr;
  }

  [[nodiscard]] const packed_value& at(std::string_view key) const {
    const packed_value* const found = find(key);
    if (found == nullptr) fail_as_damaged();
    return *found;
  }

 private:
  static constexpr unsigned deepest = 16;

  std::uint64_t number_ = 0;
  std::string_view text_;
  std::vector<packed_value> items_;
};

}  // namespace lanemalloc::detail::hsa
