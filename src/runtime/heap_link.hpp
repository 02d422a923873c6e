// The host's end of link/protocol.hpp: it answers a heap's requests for more pages.
#pragma once

#include <atomic>
#include <cstdint>
#include <lanemalloc/link/protocol.hpp>

#include "driver/driver.hpp"
#include "runtime/heap_memory.hpp"
#include "runtime/service_thread.hpp"

namespace lanemalloc::detail {

class heap_link final : public service_client {
 public:
  // Makes the mailbox and writes the control block, after which `memory` is an empty heap.
  heap_link(driver& device, heap_memory& memory, u32 ceiling_pages);
  heap_link(const heap_link&) = delete;
  heap_link& operator=(const heap_link&) = delete;
  ~heap_link() override { report_timeout(); }

  bool serve() noexcept override;

  // Any thread may call these. A caller that sees a page count sees the growth that led to it.
  [[nodiscard]] u32 mapped_pages() const;
  [[nodiscard]] std::uint64_t growths() const;

 private:
  void grow(growth_request request);
  void report_timeout() noexcept;

  heap_memory* memory_;
  u32 ceiling_pages_;
  mailbox* box_ = nullptr;
  std::atomic<std::uint64_t> growths_ = 0;
  bool failure_reported_ = false;
  bool timeout_reported_ = false;
};

}  // namespace lanemalloc::detail
