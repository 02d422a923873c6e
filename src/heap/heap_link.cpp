#include "heap/heap_link.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/platform/host.hpp>
#include <lanemalloc/rpc/server.hpp>
#include <memory>
#include <utility>

#include "common/sizes.hpp"
#include "diagnostics/trace.hpp"

namespace lanemalloc::detail {
namespace {

// What a growth maps at least, so that a kernel asks rarely. It adds half of the heap, but from 32
// to 128 MiB, or else an eighth of it. Past `most_ahead`, it adds a 32nd or 16 MiB.
u32 step_up_from(u32 mapped, u32 most_ahead) {
  constexpr u32 least = least_growth_bytes / page_bytes;
  const u32 usual = std::max(std::clamp(mapped / 2, 2 * least, 8 * least), mapped / 8);
  return std::clamp(most_ahead, mapped + std::max(least, mapped / 32), mapped + usual);
}

}  // namespace

heap_link::heap_link(driver& device, heap_memory& memory, heap_limit limit,
                     failure_policy on_failure)
    : shared_(device.make_mailbox(sizeof(mailbox))),
      box_(static_cast<mailbox*>(shared_.host)),
      reporter_(*box_, device.device()),
      memory_(&memory),
      limit_(limit),
      limit_bytes_(limit.bytes),
      limiting_factor_(limit.cause),
      last_refusal_(limit.cause) {
  box_->host_side.granule_pages = memory.granule_pages();
  set_stuck(false);
  publish();
  const link_state state{.box = reinterpret_cast<mailbox*>(shared_.device),
                         .on_failure = on_failure};
  // The zeros are copied too: a driver's memset is a kernel, which would wait for a free SM.
  const auto header = std::make_unique<control>();
  std::memcpy(header->source_state, &state, sizeof state);
  header->peak_live_pages = memory.pages();
  header->quarantine = reinterpret_cast<quarantine_rings*>(memory.quarantine_region());
  device.copy_to_device(memory.base() - sizeof(control), header.get(), sizeof(control));
  if (memory.quarantine_region() != 0) {
    device.copy_to_device(memory.quarantine_region(), std::make_unique<quarantine_rings>().get(),
                          sizeof(quarantine_rings));
  }
}

bool heap_link::serve() noexcept {
  report(urgency::when_quiet);
  const rpc::channel channel(box_->channel, link_port_count);
  return rpc::serve(channel, [this](rpc::port& called) { return answer(called); }) != 0;
}

rpc::status heap_link::answer(rpc::port& called) {
  // A profiler that replays a kernel restores the mailbox, and while it does so an old request can
  // look new. With its opcode gone, it is not served twice.
  const auto opcode = static_cast<link_opcode>(std::exchange(called.opcode, 0));
  if (called.lanes == 0) return rpc::status::handler_failed;
  rpc::packet& message = called.packets[lowest_bit(called.lanes)];
  // Report earlier failures first, so that the message shows the heap as it was then.
  report(urgency::when_quiet);
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return rpc::status::handler_failed;
  switch (opcode) {
    case link_opcode::grow:
      while (unmap_one()) note_service_progress();
      grow(message.get<growth_request>());
      // Even if nothing has changed: a profiler's replay may have restored an older host state.
      publish();
      return rpc::status::ok;
    case link_opcode::release:
      memory_->release(message.get<extent>());
      publish();
      return rpc::status::ok;
    case link_opcode::map:
      while (unmap_one()) note_service_progress();
      message.put(map(message.get<map_reply>().mapped));
      publish();
      return rpc::status::ok;
    case link_opcode::pieces_within:
      message.put(memory_->pieces_within(message.get<extent>()));
      return rpc::status::ok;
    case link_opcode::report:
      report(urgency::now);
      return rpc::status::ok;
  }
  return rpc::status::unknown_opcode;
}

void heap_link::grow(growth_request request) {
  const u32 mapped = memory_->pages();
  const u32 ceiling = memory_->pages_within(condition().limit_bytes);
  if (request.least_pages <= mapped || request.least_pages > ceiling) return;
  if (request.is_hint() && (request.least_pages != mapped + 1 || memory_->is_moving())) return;
  const u32 ahead = step_up_from(mapped, request.advice.most_ahead);
  const u32 wanted =
      std::min(std::max({request.least_pages, request.wanted_pages, ahead}), ceiling);

  if (request.advice.is_for_long_runs) memory_->fit_pieces_to(request.least_pages - mapped);
  const trace_range traced("lanemalloc: grow");
  const map_status status = memory_->grow(request.least_pages, wanted, limit_.leaves_headroom);
  if (status.ok()) {
    growths_.fetch_add(1, std::memory_order_relaxed);
    limiting_factor_.store(limit_.cause, std::memory_order_relaxed);
    return;
  }
  const limiting_factor cause = status.exhausted ? limiting_factor::device : limiting_factor::host;
  limiting_factor_.store(cause, std::memory_order_relaxed);
  last_refusal_.store(cause, std::memory_order_relaxed);
  if (!status.exhausted && !failure_reported_) {
    failure_reported_ = true;
    std::fprintf(stderr,
                 "lanemalloc: the heap could not grow, so malloc may return NULL: %s failed with "
                 "%s. LANEMALLOC_RESERVE maps memory up front instead.\n",
                 status.call, status.error);
  }
}

map_reply heap_link::map(extent pages) {
  const trace_range traced("lanemalloc: grow");
  memory_->fit_pieces_to(pages.end - pages.first);
  const map_reply reply = memory_->map(pages, limit_);
  if (reply.mapped.end != 0) growths_.fetch_add(1, std::memory_order_relaxed);
  return reply;
}

// False if there was nothing left to unmap.
bool heap_link::unmap_one() {
  const std::optional<std::size_t> bytes = memory_->unmap_one();
  released_bytes_.fetch_add(bytes.value_or(0), std::memory_order_relaxed);
  if (bytes == 0) publish();
  return bytes.has_value();
}

void heap_link::unmap_released() {
  const trace_range traced("lanemalloc: release");
  const std::uint64_t before = released_bytes();
  for (bool has_more = true; has_more;) {
    const auto lock = lock_or_throw();
    has_more = unmap_one();
  }
  if (released_bytes() != before) trims_.fetch_add(1, std::memory_order_relaxed);
}

void heap_link::keep_covered(site_memory* sites) {
  const auto lock = lock_or_throw();
  if (const map_status status = memory_->keep_covered(sites); !status.ok()) {
    throw error(std::string("lanemalloc: cannot record where blocks come from: ") + status.call +
                " failed with " + status.error);
  }
}

void heap_link::publish() {
  mapped_bytes_.store(memory_->mapped_bytes(), std::memory_order_relaxed);
  described_pages_.store(memory_->described_pages(), std::memory_order_release);
  host_platform::store(&box_->host_side.ceiling_pages,
                       memory_->pages_within(condition().limit_bytes), order::relaxed,
                       scope::system);
  // Pairs with the acquire in host_source::mapped_pages.
  host_platform::store(&box_->host_side.mapped_pages, memory_->pages(), order::release,
                       scope::system);
}

// Relaxed: the flags carry no data.
void heap_link::set_stuck(bool is_stuck) noexcept {
  is_stuck_.store(is_stuck, std::memory_order_relaxed);
  host_platform::store(&box_->host_side.is_serving, is_stuck ? 0U : 1U, order::relaxed,
                       scope::system);
}

std::unique_lock<std::timed_mutex> heap_link::lock_unless_stuck() const noexcept {
  std::unique_lock lock(mutex_, std::defer_lock);
  // By the system clock, since GCC's ThreadSanitizer does not see a lock that is timed by another.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + tick) &&
         !is_stuck_.load(std::memory_order_relaxed)) {
  }
  return lock;
}

std::unique_lock<std::timed_mutex> heap_link::lock_or_throw() const {
  auto lock = lock_unless_stuck();
  if (!lock) throw error("lanemalloc: the heap's service thread is stuck in a driver call");
  return lock;
}

bool heap_link::close() noexcept {
  const auto lock = lock_unless_stuck();
  if (lock) is_closed_ = true;
  return lock.owns_lock();
}

void heap_link::set_limit(heap_limit limit) {
  report(urgency::when_quiet);
  const auto lock = lock_or_throw();
  if (limit.bytes < memory_->least_bytes()) {
    throw error("lanemalloc: limit (" + format_size(limit.bytes) +
                ") is too small: with the metadata of its peak, this heap needs at least " +
                format_size(memory_->least_bytes()));
  }
  limit_ = limit;
  limit_bytes_.store(limit.bytes, std::memory_order_relaxed);
  limiting_factor_.store(limit.cause, std::memory_order_relaxed);
  last_refusal_.store(limit.cause, std::memory_order_relaxed);
  publish();
}

std::vector<extent> heap_link::pieces() const {
  const auto lock = lock_or_throw();
  return memory_->pieces();
}

heap_condition heap_link::condition() const {
  return {.limit_bytes = limit_bytes_.load(std::memory_order_relaxed),
          .mapped_bytes = mapped_bytes_.load(std::memory_order_relaxed),
          .limited_by = limiting_factor_.load(std::memory_order_relaxed),
          .last_refused_by = last_refusal_.load(std::memory_order_relaxed)};
}

heap_demand heap_link::demand() const {
  return {.mapped_bytes = condition().mapped_bytes,
          .growths = growths(),
          .limit_bytes = condition().limit_bytes,
          .failed_requests = host_platform::load(&box_->log.failures.failed_requests,
                                                 order::relaxed, scope::system)};
}

shared_memory heap_link::maintenance_result() const {
  return {.host = &box_->maintenance_result,
          .device = shared_.device + offsetof(mailbox, maintenance_result)};
}

}  // namespace lanemalloc::detail
