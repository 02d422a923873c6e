// The page source that asks the host, through the heap's own channel.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/link/protocol.hpp>
#include <lanemalloc/platform/backoff.hpp>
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

  [[nodiscard]] LANEMALLOC_INLINE growth_reply request(u32 least_pages, u32 wanted_pages,
                                                       growth_advice advice) const {
    // Until a release is answered, `mapped_pages` may include pages that are about to be unmapped.
    if (!await_release()) return {0, ceiling_pages(), true};
    const bool is_answered =
        !is_worth_asking(least_pages) ||
        call(link_opcode::grow, growth_request{least_pages, wanted_pages, advice});
    const u32 mapped = mapped_pages();
    const u32 ceiling = ceiling_pages();
    return {mapped, ceiling, !is_answered || mapped >= ceiling};
  }

  // If the message is not sent, the pages stay mapped and a later growth pass adopts them again.
  LANEMALLOC_INLINE void release(extent pages) const {
    if (await_release()) link_->is_release_pending = !call(link_opcode::release, pages);
  }

  [[nodiscard]] LANEMALLOC_INLINE map_reply map(extent pages) const {
    const map_reply refusal{{}, max_pages};
    return await_release() ? query(link_opcode::map, map_reply{pages, 0}, refusal) : refusal;
  }

  [[nodiscard]] LANEMALLOC_INLINE extent pieces_within(extent pages) const {
    return query(link_opcode::pieces_within, pages, extent{});
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 granule_pages() const {
    return Platform::load(&host_side().granule_pages, order::relaxed, scope::system);
  }

  LANEMALLOC_INLINE void anticipate(u32 pages, growth_advice advice) const {
    if (!is_worth_asking(pages)) return;
    // With every port busy the host has been asked already.
    (void)port().post(wave<solo<Platform>>::active(), static_cast<u32>(link_opcode::grow),
                      growth_request{pages, 0, advice}, backoff<Platform>(0, 0));
  }

  [[nodiscard]] LANEMALLOC_INLINE bool has_mapped(u32 pages) const {
    return !link_->is_release_pending && pages <= mapped_pages();
  }

  [[nodiscard]] LANEMALLOC_INLINE bool owes_answer() const {
    return !is_stuck(host_side()) && !has_caught_up();
  }

  LANEMALLOC_INLINE void publish(const exhaustion& now) const {
    exhaustion& posted = link_->box->log.failures;
    Platform::store(&posted.largest_bytes, now.largest_bytes, order::relaxed, scope::system);
    Platform::store(&posted.live_bytes, now.live_bytes, order::relaxed, scope::system);
    // Pairs with the host's acquire of the count.
    Platform::store(&posted.failed_requests, now.failed_requests, order::release, scope::system);
  }

  LANEMALLOC_INLINE void after_failure(bool is_exhaustion) const {
    if (link_->on_failure == failure_policy::return_null) return;
    // Relaxed: the flags carry no data.
    const u32 flag = is_exhaustion ? 1 : 2;
    if ((Platform::load(&link_->reported, order::relaxed) & flag) == 0) {
      // The error log stays readable, so a host that is stuck now can still print it later.
      (void)call(link_opcode::report, u32{0});
      Platform::fetch_or(&link_->reported, flag, order::relaxed);
    }
    if (link_->on_failure == failure_policy::trap) Platform::trap();
  }

  LANEMALLOC_INLINE void describe(const heap_error& problem, u32 ordinal,
                                  const thread_identity& by) const {
    error_record& record = link_->box->log.errors[static_cast<u32>(problem.kind)][ordinal];
    record.by = by;
    record.problem = problem;
    // Pairs with the host's acquire of the record.
    Platform::store(&record.is_ready, 1U, order::release, scope::system);
  }

 private:
  // Relaxed: the flag carries no data.
  LANEMALLOC_INLINE static bool is_stuck(const host_state& of) {
    return Platform::load(&of.is_serving, order::relaxed, scope::system) == 0;
  }

  // Paces a wait for the host, which ends only if the host says that it is stuck.
  class host_wait {
   public:
    LANEMALLOC_INLINE explicit host_wait(host_state& host_side) : host_(&host_side) {}

    LANEMALLOC_INLINE bool pause() {
      pace_.pause();
      if (!is_stuck(*host_)) return true;
      Platform::store(&host_->gave_up, 1U, order::relaxed, scope::system);
      return false;
    }

   private:
    host_state* host_;
    pacer<Platform> pace_{8000};
  };

  [[nodiscard]] LANEMALLOC_INLINE host_state& host_side() const { return link_->box->host_side; }
  [[nodiscard]] LANEMALLOC_INLINE rpc::client<solo<Platform>> port() const {
    return {rpc::channel(link_->box->channel, link_port_count), link_->port_locks};
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 mapped_pages() const {
    // Pairs with the host's release after it has mapped them.
    return Platform::load(&host_side().mapped_pages, order::acquire, scope::system);
  }
  [[nodiscard]] LANEMALLOC_INLINE u32 ceiling_pages() const {
    return Platform::load(&host_side().ceiling_pages, order::relaxed, scope::system);
  }
  [[nodiscard]] LANEMALLOC_INLINE bool is_worth_asking(u32 pages) const {
    return pages > mapped_pages() && pages <= ceiling_pages();
  }

  // False if the host is stuck.
  template <class Message>
  [[nodiscard]] LANEMALLOC_INLINE bool call(link_opcode opcode, Message message) const {
    force_to_stack(message);
    return port().call(wave<solo<Platform>>::active(), static_cast<u32>(opcode), message,
                       host_wait(host_side())) != rpc::status::timed_out;
  }

  template <class Message>
  [[nodiscard]] LANEMALLOC_INLINE Message query(link_opcode opcode, Message message,
                                                Message otherwise) const {
    const rpc::status end = port().call(wave<solo<Platform>>::active(), static_cast<u32>(opcode),
                                        message, host_wait(host_side()));
    return end == rpc::status::ok ? message : otherwise;
  }

  // False if a release is still unanswered, and the host is stuck.
  [[nodiscard]] LANEMALLOC_INLINE bool await_release() const {
    if (!link_->is_release_pending) return true;
    for (host_wait wait(host_side()); !has_caught_up();) {
      if (!wait.pause()) return false;
    }
    link_->is_release_pending = false;
    return true;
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
