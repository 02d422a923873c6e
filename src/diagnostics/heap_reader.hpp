// Reads a heap's metadata from the host, beside whatever kernels are running.
#pragma once

#include <cstdint>
#include <functional>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/heap.hpp>
#include <memory>
#include <string>
#include <vector>

#include "driver/driver.hpp"

namespace lanemalloc::detail {

// Reads no metadata beyond that of `described_pages`, whatever the heap's own words say.
class heap_reader {
 public:
  // `quarantine_region` is zero unless the heap is checked.
  heap_reader(driver& device, device_address base, device_address quarantine_region,
              u32 described_pages);

  // A copy of the control block, without the rings of active slabs.
  [[nodiscard]] const control& header() const { return *header_; }
  [[nodiscard]] device_address address_of(u32 page) const {
    return base_ + (u64{page} * page_bytes);
  }
  // The sorted addresses of blocks that the program has freed and the allocator counts as live.
  [[nodiscard]] const std::vector<std::uint64_t>& quarantined() const { return quarantined_; }

  void for_each_page(const std::function<void(u32 page, const page_group&)>& visit) const;
  // Every block that the allocator holds live, at its whole size, in order.
  void for_each_block(const std::function<void(live_block)>& visit) const;

  // The verifier's findings, from a copy of all the metadata.
  [[nodiscard]] std::vector<std::string> faults() const;

 private:
  driver* driver_;
  device_address base_;
  std::unique_ptr<control> header_;
  u32 pages_;
  std::vector<std::uint64_t> quarantined_;
};

}  // namespace lanemalloc::detail
