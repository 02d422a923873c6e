// Amounts of memory as people write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lanemalloc::detail {

// A number of bytes, or a share of a device's memory.
struct memory_size {
  std::uint64_t bytes = 0;
  std::optional<double> percent;

  [[nodiscard]] std::uint64_t on_device_with(std::uint64_t total_bytes) const;
};

// Reads a decimal number and a unit, in either case and with optional spaces: none or B; K, M, G or
// T, each also with B or iB, and all powers of 1024; or % up to 100. Nothing if the text is
// anything else, is a fraction of plain bytes, or does not fit 64 bits.
std::optional<memory_size> parse_size(std::string_view text);

// Such as "512 B", "64 MiB" or "1.5 GiB".
std::string format_size(std::uint64_t bytes);

}  // namespace lanemalloc::detail
