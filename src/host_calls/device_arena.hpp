// Device memory that the host hands out, even while a kernel waits for it.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "driver/driver.hpp"

namespace lanemalloc::detail {

// Best fit in one address range, mapped from its start as far as needed. The free list is on the
// host, so the only driver calls are those that map. One thread at a time uses it.
class device_arena {
 public:
  // Takes the driver's one range, with room for at least `most_bytes`.
  device_arena(driver& device, std::size_t most_bytes);
  device_arena(const device_arena&) = delete;
  device_arena& operator=(const device_arena&) = delete;
  ~device_arena();

  // A block aligned to 16 bytes, or zero if the device is full. Throws on other driver failures.
  // The first block starts a granule.
  [[nodiscard]] device_address allocate(std::size_t bytes);
  // The same, but too little memory throws too.
  [[nodiscard]] device_address require(std::size_t bytes);
  // False, with nothing changed, if `block` is not a live block.
  [[nodiscard]] bool free(device_address block);

 private:
  bool grow(std::size_t bytes);
  void add_gap(device_address start, std::size_t bytes);
  void remove_gap(std::map<device_address, std::size_t>::iterator gap);

  driver* driver_;
  std::size_t range_bytes_;
  device_address start_;
  device_address end_;  // of what is mapped
  std::vector<mapping> mappings_;
  std::unordered_map<device_address, std::size_t> blocks_;
  // The same gaps, by start and by size. No two are adjacent.
  std::map<device_address, std::size_t> gaps_;
  std::set<std::pair<std::size_t, device_address>> gaps_by_size_;
};

}  // namespace lanemalloc::detail
