// What a heap and the host that owns it say to each other.
//
// To make a heap, the host zeroes a `mailbox` in memory that both sides see, sets its `host_state`,
// zeroes the control block, and writes a `link_state` to the block's `source_state`.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_source.hpp>
#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/platform/thread_identity.hpp>
#include <lanemalloc/rpc/channel.hpp>

namespace lanemalloc::detail {

constexpr u32 link_port_count = 4;

// The device reads this with no round trip. All access is atomic, at system scope.
struct alignas(line_bytes) host_state {
  // Pages below this are mapped, with their metadata. The host raises it with a release, once the
  // memory is accessible, and lowers it only for a `release`.
  u32 mapped_pages;
  // The most pages that the limit allows. The device does not ask for more.
  u32 ceiling_pages;
  // Every mapping is a multiple of this. It never changes.
  u32 granule_pages;
  // 0 while the host is stuck in a driver call, and in a child of `fork`. Nothing else ends a wait
  // for an answer: the device cannot tell a host that has failed from one that is slow or stopped.
  u32 is_serving;
  // The device sets this to 1 when it gives up waiting for the host.
  alignas(64) u32 gave_up;
};

// The device writes a record once, and then sets `is_ready` with a release.
struct error_record {
  heap_error problem;
  thread_identity by;
  u32 is_ready;
};

// The device writes these, and the host reads them even after a kernel has faulted.
struct alignas(line_bytes) error_log {
  // All access is atomic. The count is stored last, with a release.
  exhaustion failures;
  error_record errors[heap_error_kind_count][described_per_kind];
};

struct mailbox {
  host_state host_side;
  error_log log;
  u64 maintenance_result;  // from a kernel that the host has launched itself
  alignas(64) unsigned char channel[rpc::channel::bytes(link_port_count)];
};

enum class failure_policy : unsigned char {
  return_null,
  report_first,  // where a fault on the NULL would end the host's process too
  trap,
};

struct link_state {
  mailbox* box;  // as the device sees it
  u32 port_locks[link_port_count]{};
  bool is_release_pending = false;  // a release went unanswered; under the growth lock
  failure_policy on_failure = failure_policy::return_null;
  u32 reported = 0;  // a bit for each kind of failure whose `report` has been waited for
};
static_assert(sizeof(link_state) <= sizeof(control::source_state));

enum class link_opcode : u32 {  // NOLINT(performance-enum-size): as wide as a port's opcode
  // The one lane in the port's mask sends a `growth_request`. The answer is in `host_state`, and
  // the status is `ok` whether or not anything could be mapped.
  grow = 1,
  // The lane sends an `extent` that the device will not touch until `mapped_pages` covers it again.
  // The host lowers `mapped_pages` below the part that it can unmap.
  release = 2,
  // Asks the host to print the error log before it answers.
  report = 3,
  // The lane sends a `map_reply` whose extent it wants, and gets the reply.
  map = 4,
  // The lane sends an `extent`, and gets the part of it that `release` would unmap.
  pieces_within = 5,
};

// Both figures are totals, not increments, so a request that is served late or twice does no harm.
// If `least_pages` are mapped already, the host only writes `host_state` again.
struct growth_request {
  u32 least_pages;   // if this many cannot be had, map nothing
  u32 wanted_pages;  // what would serve everyone who is waiting; may be above the ceiling
  growth_advice advice{max_pages, false};

  // A hint asks for the page after the mapped ones, and nobody waits for it. The host ignores it if
  // a release came since.
  [[nodiscard]] LANEMALLOC_INLINE bool is_hint() const { return wanted_pages == 0; }
};

}  // namespace lanemalloc::detail
