// The page source that asks the host, through the heap's own channel.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/page_source.hpp>
#include <lanemalloc/link/protocol.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/solo.hpp>
#include <lanemalloc/platform/wave.hpp>
#include <lanemalloc/rpc/client.hpp>

namespace lanemalloc::detail {

template <class Platform>
class host_source {
 public:
  LANEMALLOC_INLINE explicit host_source(void* state) : link_(static_cast<link_state*>(state)) {}

  [[nodiscard]] LANEMALLOC_INLINE supply request(u32 least_pages, u32 wanted_pages) const {
    bool is_final = false;
    if (is_worth_asking(least_pages)) {
      growth_request message{least_pages, wanted_pages};
      is_final = is_still_silent();
      if (!is_final && port().call(wave<solo<Platform>>::active(), grow, message, patience_ns()) ==
                           rpc::status::timed_out) {
        // Only the wave that is relieving a shortage uses this flag, and its lock orders that.
        Platform::store(&link_->host_is_silent, 1U, order::relaxed);
        Platform::store(&figures().gave_up, 1U, order::relaxed, scope::system);
        is_final = true;
      }
    }
    const u32 mapped = mapped_pages();
    return {mapped, is_final || mapped >= ceiling_pages()};
  }

  LANEMALLOC_INLINE void anticipate(u32 pages) const {
    if (!is_worth_asking(pages)) return;
    // With every port busy the host has been asked already.
    (void)port().post(wave<solo<Platform>>::active(), grow, growth_request{pages, pages}, 0);
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 patience_ns() const { return link_->patience_ns; }

 private:
  static constexpr u32 grow = static_cast<u32>(link_opcode::grow);

  [[nodiscard]] LANEMALLOC_INLINE ledger& figures() const { return link_->box->figures; }
  [[nodiscard]] LANEMALLOC_INLINE rpc::client<solo<Platform>> port() const {
    return {rpc::channel(link_->box->channel, link_port_count), link_->port_locks};
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 mapped_pages() const {
    // Pairs with the host's release after it has mapped them.
    return Platform::load(&figures().mapped_pages, order::acquire, scope::system);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 ceiling_pages() const {
    return Platform::load(&figures().ceiling_pages, order::relaxed, scope::system);
  }
  [[nodiscard]] LANEMALLOC_INLINE bool is_worth_asking(u32 pages) const {
    return pages > mapped_pages() && pages <= ceiling_pages();
  }

  // After one full wait, requests fail at once until the host has caught up.
  [[nodiscard]] LANEMALLOC_INLINE bool is_still_silent() const {
    if (Platform::load(&link_->host_is_silent, order::relaxed) == 0) return false;
    for (u32 index = 0; index < link_port_count; ++index) {
      if (!port().is_answered(index)) return true;
    }
    Platform::store(&link_->host_is_silent, 0U, order::relaxed);
    return false;
  }

  link_state* link_;
};

}  // namespace lanemalloc::detail
