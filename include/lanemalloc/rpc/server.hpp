// The host's end of a channel.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/host.hpp>
#include <lanemalloc/rpc/channel.hpp>

namespace lanemalloc::detail::rpc {

// Answers every request that is waiting, and returns how many there were. `handle(port&)` reads the
// opcode and the packets of the lanes in `lanes`, writes results over them, and returns a status.
// One thread at a time may serve a channel.
template <class Platform = host_platform, class Handler>
u32 serve(const channel& served, const Handler& handle) {
  u32 answered = 0;
  for (u32 index = 0; index < served.port_count(); ++index) {
    // Pairs with the release in client::send, after which the device leaves the port alone.
    const u32 request = Platform::load(served.request(index), order::acquire, scope::system);
    if (request == Platform::load(served.reply(index), order::relaxed, scope::system)) {
      continue;
    }
    port& called = *served.at(index);
    try {
      called.result = handle(called);
    } catch (...) {
      called.result = status::handler_failed;
    }
    // Pairs with the acquire in client::is_answered.
    Platform::store(served.reply(index), request, order::release, scope::system);
    ++answered;
  }
  return answered;
}

}  // namespace lanemalloc::detail::rpc
