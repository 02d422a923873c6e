// The page source that asks the host, through the heap's own channel.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/page_source.hpp>
#include <lanemalloc/core/report.hpp>
#include <lanemalloc/link/protocol.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/solo.hpp>
#include <lanemalloc/platform/thread_identity.hpp>
#include <lanemalloc/platform/wave.hpp>
#include <lanemalloc/rpc/client.hpp>

namespace lanemalloc::detail {

template <class Platform>
class host_source {
 public:
  LANEMALLOC_INLINE explicit host_source(void* state) : link_(static_cast<link_state*>(state)) {}

  [[nodiscard]] LANEMALLOC_INLINE supply request(u32 least_pages, u32 wanted_pages) const {
    // After one full wait, requests fail at once until the host has caught up.
    if (link_->unanswered != silence::none && has_caught_up()) link_->unanswered = silence::none;
    // The ledger may still offer pages that the host is about to unmap.
    if (link_->unanswered == silence::release) return {0, ceiling_pages(), true};
    if (link_->unanswered == silence::none && is_worth_asking(least_pages)) {
      call(link_opcode::grow, growth_request{least_pages, wanted_pages}, silence::growth);
    }
    const u32 mapped = mapped_pages();
    const u32 ceiling = ceiling_pages();
    return {mapped, ceiling, link_->unanswered != silence::none || mapped >= ceiling};
  }

  // If it is not sent, the pages stay mapped, and are adopted again as any others.
  LANEMALLOC_INLINE void release(extent pages) const {
    if (link_->unanswered != silence::none && has_caught_up()) link_->unanswered = silence::none;
    if (link_->unanswered == silence::none) call(link_opcode::release, pages, silence::release);
  }

  LANEMALLOC_INLINE void anticipate(u32 pages) const {
    if (!is_worth_asking(pages)) return;
    // With every port busy the host has been asked already.
    (void)port().post(wave<solo<Platform>>::active(), static_cast<u32>(link_opcode::grow),
                      growth_request{pages, pages, true}, 0);
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_mapped(u32 pages) const {
    return link_->unanswered == silence::none && pages <= mapped_pages();
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 patience_ns() const { return link_->patience_ns; }

  LANEMALLOC_INLINE void publish(const exhaustion& now) const {
    exhaustion& posted = link_->box->notices.failures;
    Platform::store(&posted.largest_bytes, now.largest_bytes, order::relaxed, scope::system);
    Platform::store(&posted.live_bytes, now.live_bytes, order::relaxed, scope::system);
    // Pairs with the host's acquire of the count.
    Platform::store(&posted.failed_requests, now.failed_requests, order::release, scope::system);
  }

  LANEMALLOC_INLINE void after_failure() const {
    if (link_->on_failure == failure_policy::return_null) return;
    // Relaxed: the flag carries no data.
    if (Platform::load(&link_->is_reported, order::relaxed) == 0) {
      // The board stays readable, so a host that is silent now can still print it later.
      u32 nothing = 0;
      if (Platform::load(&figures().gave_up, order::relaxed, scope::system) == 0) {
        (void)port().call(wave<solo<Platform>>::active(), static_cast<u32>(link_opcode::report),
                          nothing, patience_ns());
      }
      Platform::store(&link_->is_reported, 1U, order::relaxed);
    }
    if (link_->on_failure == failure_policy::trap) Platform::trap();
  }

  LANEMALLOC_INLINE void describe(const mistake& made, u32 ordinal,
                                  const thread_identity& by) const {
    mistake_record& record = link_->box->notices.mistakes[static_cast<u32>(made.kind)][ordinal];
    record.by = by;
    record.made = made;
    // Pairs with the host's acquire of the record.
    Platform::store(&record.is_ready, 1U, order::release, scope::system);
  }

 private:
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

  template <class Message>
  LANEMALLOC_INLINE void call(link_opcode opcode, Message message, silence if_unanswered) const {
    if (port().call(wave<solo<Platform>>::active(), static_cast<u32>(opcode), message,
                    patience_ns()) == rpc::status::timed_out) {
      link_->unanswered = if_unanswered;
      Platform::store(&figures().gave_up, 1U, order::relaxed, scope::system);
    }
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_caught_up() const {
    LANEMALLOC_NO_UNROLL
    for (u32 index = 0; index < link_port_count; ++index) {
      if (!port().is_answered(index)) return false;
    }
    return true;
  }

  link_state* link_;
};

}  // namespace lanemalloc::detail
