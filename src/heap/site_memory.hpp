// The memory of core/layout/site_table.hpp. It lies outside the heap's range and its limit.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <memory>
#include <vector>

#include "driver/driver.hpp"
#include "heap/option_table.hpp"

namespace lanemalloc::detail {

// One thread at a time may cover pages, and any may use the driver.
class site_memory {
 public:
  // Maps an empty table, and tags that name no site for the first `pages`. Throws if it cannot.
  site_memory(int device, u32 pages, u32 range_pages, const settings& chosen);
  site_memory(const site_memory&) = delete;
  site_memory& operator=(const site_memory&) = delete;
  ~site_memory();

  [[nodiscard]] device_address table() const { return table_; }
  // Its copies wait for none of the heap's own kernels.
  [[nodiscard]] driver& device() const { return *driver_; }

  // Maps the tags of these pages. It works wherever driver::map does.
  [[nodiscard]] map_status cover(u32 pages);

 private:
  site_memory(int device, bool is_checked);
  [[nodiscard]] std::size_t bytes_for(u32 pages) const;

  std::unique_ptr<driver> driver_;
  u64 tag_shift_;
  device_address table_ = 0;
  std::size_t mapped_bytes_ = 0;
  std::vector<mapping> mappings_;
};

}  // namespace lanemalloc::detail
