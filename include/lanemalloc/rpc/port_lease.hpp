// One lane's hold on a port of a `host_server`, on behalf of its wave.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/rpc/call_protocol.hpp>
#include <lanemalloc/rpc/watchdog.hpp>

namespace lanemalloc::detail::rpc {

// A holder waits for nothing but the host, and the host for nobody. So a lock always comes free,
// however many waves there are and however few ports.
template <class Platform>
class port_lease {
 public:
  LANEMALLOC_INLINE explicit port_lease(call_state* state) : state_(state) {}

  // A port that the device owns, or null. The first try is always at the same port, whose pages are
  // then warm in both sides' caches.
  LANEMALLOC_INLINE call_port* take() {
    // Read once, since each acquire empties the multiprocessor's cache.
    const call_channel ports(state_->box + 1, state_->port_count);
    // Pairs with the release in publish_post().
    ticket_ = Platform::fetch_add(&state_->tickets_drawn, u64{1}, order::acquire) + 1;
    u32 index = Platform::locality() % ports.port_count();
    rng next(Platform::entropy());
    watchdog<Platform> wait(state_, longest_pause_for_port_ns);
    while (!try_lock(ports, index)) {
      if (!wait.pause()) return nullptr;
      index = next.below(ports.port_count());
    }
    return ports.at(index);
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 ticket() const { return ticket_; }

  LANEMALLOC_INLINE void hand_over() {
    word_ = (word_ + port_lock::request_step) | port_lock::unanswered;
    // Pairs with the acquire in call_dispatcher::find_waiting.
    Platform::store(request_, request(), order::release, scope::system);
  }

  // For a request whose reply nobody awaits. Pairs with the acquire of every later ticket in
  // take(), so a host that sees a higher ticket sees this post too.
  LANEMALLOC_INLINE void publish_post() const {
    Platform::fetch_add(&state_->tickets_drawn, u64{1}, order::release);
  }

  // Waits until the device owns the port again. False on a timeout.
  LANEMALLOC_INLINE bool await_reply() {
    watchdog<Platform> wait(state_, longest_pause_for_reply_ns);
    while (!has_come()) {
      if (!wait.pause()) return false;
    }
    return true;
  }

  // Pairs with the acquire in try_lock().
  LANEMALLOC_INLINE void release() const { Platform::store(lock_, word_, order::release); }

 private:
  static constexpr u32 longest_pause_for_port_ns = 64'000;
  static constexpr u32 longest_pause_for_reply_ns = 8000;

  [[nodiscard]] LANEMALLOC_INLINE u32 request() const { return word_ & ~port_lock::unanswered; }

  LANEMALLOC_INLINE bool has_come() {
    // Pairs with the release in call_dispatcher::serve, after which the host leaves the port alone.
    if (Platform::load(reply_, order::acquire, scope::system) != request()) return false;
    word_ = request();
    return true;
  }

  // A port with an unanswered post is passed over, so that a post waits only when all are taken.
  LANEMALLOC_INLINE bool try_lock(const call_channel& ports, u32 index) {
    lock_ = &reinterpret_cast<port_lock*>(state_ + 1)[index].word;
    request_ = ports.request(index);
    reply_ = ports.reply(index);
    // Pairs with the release in release().
    word_ = Platform::fetch_or(lock_, port_lock::held, order::acquire);
    if ((word_ & port_lock::held) != 0) return false;
    if ((word_ & port_lock::unanswered) == 0 || has_come()) return true;
    release();
    return false;
  }

  call_state* state_;
  u32* lock_ = nullptr;
  u32* request_ = nullptr;
  const u32* reply_ = nullptr;
  u64 ticket_ = 0;
  u32 word_ = 0;  // what the lock is to hold once it is free
};

}  // namespace lanemalloc::detail::rpc
