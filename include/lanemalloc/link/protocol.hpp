// What a heap and the host that owns it say to each other.
//
// To make a heap, the host zeroes a `mailbox` in memory that both sides see, fills in its ledger,
// zeroes the control block, and writes a `link_state` to the block's `source_state`.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/core/layout.hpp>
#include <lanemalloc/rpc/channel.hpp>

namespace lanemalloc::detail {

constexpr u32 link_port_count = 4;

// How long the device waits for the host before it takes the answer to be no.
constexpr u64 default_patience_ns = 5'000'000'000;

// The device reads this with no round trip. All access is atomic, at system scope.
struct alignas(line_bytes) ledger {
  // Pages below this are mapped, with their metadata. The host raises it with a release, once the
  // memory is accessible.
  u32 mapped_pages;
  // The most pages that the limit allows. The device does not ask for more.
  u32 ceiling_pages;
  // The device sets this to 1 when it gives up waiting for the host.
  alignas(64) u32 gave_up;
};

struct mailbox {
  ledger figures;
  alignas(64) unsigned char channel[rpc::channel::bytes(link_port_count)];
};

struct link_state {
  mailbox* box;  // as the device sees it
  u64 patience_ns;
  u32 port_locks[link_port_count];  // zero at first
  u32 host_is_silent;               // zero at first
};
static_assert(sizeof(link_state) <= sizeof(control::source_state));

enum class link_opcode : u32 {  // NOLINT(performance-enum-size): as wide as a port's opcode
  // The one lane in the port's mask sends a `growth_request`. The answer is in the ledger, and the
  // status is `ok` whether or not anything could be mapped.
  grow = 1,
};

// Both figures are totals, not increments, so a request that is served late or twice does no harm.
// One whose `least_pages` are mapped already needs nothing done.
struct growth_request {
  u32 least_pages;   // if this many cannot be had, map nothing
  u32 wanted_pages;  // what would serve everyone who is waiting; may be above the ceiling
};

}  // namespace lanemalloc::detail
