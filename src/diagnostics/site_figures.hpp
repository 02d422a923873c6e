// What a profile counts for the blocks of one site and size.
#pragma once

#include <cstdint>

namespace lanemalloc::detail {

struct site_figures {
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t short_lived_blocks = 0;
  std::uint64_t failures = 0;
};

}  // namespace lanemalloc::detail
