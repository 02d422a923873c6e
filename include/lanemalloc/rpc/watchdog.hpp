// Waiting for a `host_server`.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/rpc/call_protocol.hpp>

namespace lanemalloc::detail::rpc {

// Paces a polling loop, and ends it once the host has served nobody for the server's patience, by
// the host's clock. So neither a long queue nor a stopped process is a failure. After one wave has
// given up, the others give up at their first check until the host makes progress; otherwise each
// wave of a large grid would wait out the whole timeout in turn.
template <class Platform>
class watchdog {
 public:
  LANEMALLOC_INLINE watchdog(call_state* state, u32 longest_pause_ns)
      : state_(state),
        longest_pause_ns_(longest_pause_ns),
        until_look_(call_state::look_ns, longest_pause_ns) {}

  // False when it is time to give up.
  LANEMALLOC_INLINE bool pause() {
    if (until_look_.pause()) return true;
    until_look_ = backoff<Platform>(call_state::look_ns, longest_pause_ns_);
    // All of these are relaxed: they carry no data.
    const u64 seen = u64{Platform::load(&state_->box->progress, order::relaxed, scope::system)} + 1;
    const u32 now = Platform::load(&state_->box->clock, order::relaxed, scope::system);
    if (seen != seen_) quiet_since_ = now;
    seen_ = seen;
    if (now != 0 && now - quiet_since_ < state_->patience_ticks &&
        Platform::load(&state_->silent_at, order::relaxed) != seen) {
      return true;
    }
    Platform::store(&state_->silent_at, seen, order::relaxed);
    Platform::store(&state_->box->gave_up, 1U, order::relaxed, scope::system);
    return false;
  }

 private:
  call_state* state_;
  u32 longest_pause_ns_;
  backoff<Platform> until_look_;
  u64 seen_ = 0;
  u32 quiet_since_ = 0;
};

}  // namespace lanemalloc::detail::rpc
