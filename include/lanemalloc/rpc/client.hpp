// The device's end of a channel.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>
#include <lanemalloc/rpc/channel.hpp>

namespace lanemalloc::detail::rpc {

// Waves share the ports through one lock each, in the device's own memory. A wave takes one port
// for all its lanes and holds it only inside one call, where it waits for nothing but the host. So
// any number of waves, however divergent, can share any number of ports.
template <class Platform>
class client {
 public:
  // `locks` is a word for each port, zero at first.
  LANEMALLOC_INLINE client(channel ports, u32* locks) : ports_(ports), locks_(locks) {}

  // Sends each lane's `message` and replaces it with that lane's result. The first lane's opcode
  // counts. `wait.pause()` paces the polling, and ends it by returning false. After `timed_out` the
  // host may or may not serve the request later.
  template <class Message, class Wait>
  LANEMALLOC_INLINE status call(wave<Platform> lanes, u32 opcode, Message& message,
                                Wait wait) const {
    const u32 index = send(lanes, opcode, message, wait);
    if (index == no_port) return status::timed_out;

    bool answered = false;
    if (lanes.leads()) {
      do {
        answered = is_answered(index);
      } while (!answered && wait.pause());
    }
    status result = status::timed_out;
    lanes.sync();
    if (lanes.any(answered)) {
      const port& used = *ports_.at(index);
      result = used.result;
      if (result == status::ok) message = used.packets[Platform::lane()].template get<Message>();
    }
    close(lanes, index);
    return result;
  }

  // Sends without waiting for the result. False if no port came free in time.
  template <class Message, class Wait>
  LANEMALLOC_INLINE bool post(wave<Platform> lanes, u32 opcode, const Message& message,
                              Wait wait) const {
    const u32 index = send(lanes, opcode, message, wait);
    if (index != no_port) close(lanes, index);
    return index != no_port;
  }

  // Whether the host has answered the port's last request.
  [[nodiscard]] LANEMALLOC_INLINE bool is_answered(u32 index) const {
    const u32 request = Platform::load(ports_.request(index), order::relaxed, scope::system);
    // Pairs with the release in serve(), after which the host leaves the port alone.
    return Platform::load(ports_.reply(index), order::acquire, scope::system) == request;
  }

 private:
  static constexpr u32 no_port = ~0U;

  template <class Message, class Wait>
  LANEMALLOC_INLINE u32 send(wave<Platform> lanes, u32 opcode, const Message& message,
                             Wait& wait) const {
    const u32 index = lanes.from_leader(lanes.leads() ? open(wait) : no_port);
    if (index == no_port) return no_port;
    port& used = *ports_.at(index);
    lanes.sync();
    used.packets[Platform::lane()].put(message);
    lanes.sync();
    if (lanes.leads()) {
      used.lanes = lanes.lanes();
      used.opcode = opcode;
      const u32 serial = Platform::load(ports_.request(index), order::relaxed, scope::system);
      // Pairs with the acquire in serve().
      Platform::store(ports_.request(index), serial + 1, order::release, scope::system);
    }
    return index;
  }

  template <class Wait>
  LANEMALLOC_INLINE u32 open(Wait& wait) const {
    do {
      u32 index = Platform::locality() % ports_.port_count();
      for (u32 tried = 0; tried < ports_.port_count(); ++tried) {
        // Pairs with the release in unlock().
        if (Platform::exchange(locks_ + index, 1U, order::acquire) == 0) {
          if (is_answered(index)) return index;
          unlock(index);
        }
        index = index + 1 == ports_.port_count() ? 0 : index + 1;
      }
    } while (wait.pause());
    return no_port;
  }

  LANEMALLOC_INLINE void close(wave<Platform> lanes, u32 index) const {
    lanes.sync();
    if (lanes.leads()) unlock(index);
  }

  LANEMALLOC_INLINE void unlock(u32 index) const {
    Platform::store(locks_ + index, 0U, order::release);
  }

  channel ports_;
  u32* locks_;
};

}  // namespace lanemalloc::detail::rpc
