// What a heap holds, read from its metadata. The device keeps no count of live blocks, since that
// would cost every malloc and free an atomic on a shared word.
#pragma once

#include <cstdint>
#include <lanemalloc/base/config.hpp>

#include "driver/driver.hpp"

namespace lanemalloc::detail {

struct census {
  std::uint64_t live_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t failed_requests = 0;
};

// Reads no metadata beyond that of `mapped_pages`, whatever the heap's own words say.
census take_census(driver& device, device_address base, u32 mapped_pages);

}  // namespace lanemalloc::detail
