#include "runtime/heap_link.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/platform/host.hpp>
#include <lanemalloc/rpc/server.hpp>
#include <memory>

namespace lanemalloc::detail {
namespace {

// A growth adds at least this, or an eighth of the heap, so that a kernel asks rarely.
constexpr u32 least_step_pages = 32 * mebibyte / page_bytes;

}  // namespace

heap_link::heap_link(driver& device, heap_memory& memory, u32 ceiling_pages)
    : memory_(&memory), ceiling_pages_(ceiling_pages) {
  const shared_memory shared = device.make_mailbox(sizeof(mailbox));
  box_ = static_cast<mailbox*>(shared.host);
  box_->figures.mapped_pages = memory.pages();
  box_->figures.ceiling_pages = ceiling_pages;

  link_state state{};
  state.box = reinterpret_cast<mailbox*>(shared.device);
  state.patience_ns = default_patience_ns;
  // The zeros are copied too: a driver's memset is a kernel, which would wait for a free SM.
  const auto header = std::make_unique<control>();
  std::memcpy(header->source_state, &state, sizeof state);
  device.copy_to_device(memory.base() - sizeof(control), header.get(), sizeof(control));
}

bool heap_link::serve() noexcept {
  report_timeout();
  const rpc::channel channel(box_->channel, link_port_count);
  const u32 answered = rpc::serve(channel, [this](const rpc::port& called) {
    if (called.opcode != static_cast<u32>(link_opcode::grow)) return rpc::status::unknown_opcode;
    if (called.lanes == 0) return rpc::status::handler_failed;
    grow(called.packets[lowest_bit(called.lanes)].get<growth_request>());
    return rpc::status::ok;
  });
  return answered != 0;
}

void heap_link::grow(growth_request request) {
  const u32 mapped = memory_->pages();
  if (request.least_pages <= mapped || request.least_pages > ceiling_pages_) return;
  const u32 ahead = mapped + std::max(mapped / 8, least_step_pages);
  const u32 wanted =
      std::min(std::max({request.least_pages, request.wanted_pages, ahead}), ceiling_pages_);

  const map_status status = memory_->grow(request.least_pages, wanted);
  if (status.ok()) {
    // Relaxed: the release below publishes it.
    growths_.fetch_add(1, std::memory_order_relaxed);
    // Pairs with the device's acquire of the ledger, and with the one in `mapped_pages`.
    host_platform::store(&box_->figures.mapped_pages, memory_->pages(), order::release,
                         scope::system);
  } else if (!status.exhausted && !failure_reported_) {
    failure_reported_ = true;
    std::fprintf(stderr,
                 "lanemalloc: the heap could not grow, so malloc may return NULL: %s failed with "
                 "%s. LANEMALLOC_RESERVE maps memory up front instead.\n",
                 status.call, status.error);
  }
}

void heap_link::report_timeout() noexcept {
  // Relaxed: the flag carries no data.
  if (timeout_reported_ ||
      host_platform::load(&box_->figures.gave_up, order::relaxed, scope::system) == 0) {
    return;
  }
  timeout_reported_ = true;
  std::fprintf(stderr,
               "lanemalloc: the device gave up waiting for the heap to grow, so malloc may have "
               "returned NULL: the process was stopped, or a driver call blocked. "
               "LANEMALLOC_RESERVE maps memory up front instead.\n");
}

u32 heap_link::mapped_pages() const {
  // Pairs with the release in `grow`.
  return host_platform::load(&box_->figures.mapped_pages, order::acquire, scope::system);
}

// Relaxed: ordered by the caller's earlier `mapped_pages`.
std::uint64_t heap_link::growths() const { return growths_.load(std::memory_order_relaxed); }

}  // namespace lanemalloc::detail
