// Names for contents.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace lanemalloc::detail {

// A hash of a sequence of byte strings. It tells contents apart, and is no defence against forgery.
class digest {
 public:
  [[nodiscard]] digest with(std::string_view bytes) const;
  [[nodiscard]] digest with(std::uint64_t number) const;

  [[nodiscard]] std::string hex() const;
  auto operator<=>(const digest&) const = default;

 private:
  std::array<std::uint64_t, 2> words_{};
};

}  // namespace lanemalloc::detail
