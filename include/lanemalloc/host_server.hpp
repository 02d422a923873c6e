// The host side of host calls. docs/host-calls.md is the manual.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstring>
#include <exception>
#include <functional>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/heap.hpp>
#include <lanemalloc/host_ref.hpp>
#include <lanemalloc/rpc/lane_bytes.hpp>
#include <lanemalloc/rpc/typed_handler.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace lanemalloc {

namespace detail {

class call_dispatcher;
struct server_access;

// One lane's part in a turn of a conversation.
struct lane_turn {
  rpc::lane_bytes message;
  rpc::lane_bytes reply;
  std::exception_ptr failure;
};

}  // namespace detail

// The messages that the lanes of one port have sent with one opcode. Valid while its handler runs.
class host_request {
 public:
  // The lanes that take part, one bit each.
  [[nodiscard]] unsigned long long lanes() const { return lanes_; }
  // No two open ports of a server have the same index.
  [[nodiscard]] unsigned port() const { return port_; }
  // How many messages these lanes have sent before, since they opened the port.
  [[nodiscard]] unsigned turn() const { return turn_; }

  // The lane's message. This and send() throw `error` for a lane that is not in lanes().
  [[nodiscard]] std::string_view received(unsigned lane) const { return part(lane).message.view(); }
  // Adds to the lane's reply.
  void send(unsigned lane, const void* data, std::size_t bytes) {
    if (bytes != 0) std::memcpy(part(lane).reply.extend(bytes), data, bytes);
  }

  // Calls `serve(lane)` for each lane, lowest first. If it throws, only that lane's call fails.
  template <class Serve>
  void for_each_lane(Serve serve) {
    for (detail::u64 rest = lanes_; rest != 0; rest &= rest - 1) {
      const unsigned lane = detail::lowest_bit(rest);
      try {
        serve(lane);
      } catch (...) {
        parts_[lane].failure = std::current_exception();
      }
    }
  }

 private:
  friend class detail::call_dispatcher;
  host_request(detail::lane_turn* parts, detail::u64 lanes, unsigned port, unsigned turn)
      : parts_(parts), lanes_(lanes), port_(port), turn_(turn) {}

  [[nodiscard]] detail::lane_turn& part(unsigned lane) const {
    if (lane >= detail::rpc::max_lanes || (lanes_ & detail::bit_at(lane)) == 0) refuse(lane);
    return parts_[lane];
  }

  [[noreturn]] static void refuse(unsigned lane) {
    throw error("lanemalloc: lane " + std::to_string(lane) + " has no part in this request");
  }

  detail::lane_turn* parts_;
  detail::u64 lanes_;
  unsigned port_;
  unsigned turn_;
};

// A server's settings. The server's constructor checks them.
class server_options {
 public:
  // A CUDA device ordinal, an `amd_device`, `default_device` or `host_device`.
  server_options& device(int ordinal) {
    device_ = ordinal;
    return *this;
  }
  // How many waves can be in a call at once: 1 to 4,096. The others wait.
  server_options& ports(unsigned count) {
    ports_ = count;
    return *this;
  }
  // Callers give up once the server has served nobody for this long.
  server_options& patience(std::chrono::milliseconds time) {
    patience_ = time;
    return *this;
  }

 private:
  friend class host_server;

  int device_ = default_device;
  unsigned ports_ = 64;
  std::chrono::milliseconds patience_ = std::chrono::minutes(1);
};

namespace detail {

using request_handler = std::function<void(host_request&)>;

// Calling through this runs the code of the copy of the library that made the server. So a shared
// library that is handed a server needs only the headers.
class server_owner {
 public:
  server_owner() = default;
  server_owner(const server_owner&) = delete;
  server_owner& operator=(const server_owner&) = delete;
  virtual ~server_owner() = default;

  [[nodiscard]] virtual void* handle() const noexcept = 0;
  [[nodiscard]] virtual int device() const noexcept = 0;
  virtual void set_handler(unsigned opcode, request_handler handler) = 0;
  virtual void drain() = 0;
};

}  // namespace detail

// Serves the host calls of one device, on a thread of its own. Handlers run there one at a time,
// and must not wait for a kernel. Several threads may call its members at once. Destroying it waits
// for the work that its CUDA context is running, and serves what that has left.
class host_server {
 public:
  // Starts the server. Throws `error` if an option is out of range or the device cannot be used.
  explicit host_server(const server_options& settings = {});

  // The reference to pass to kernels.
  [[nodiscard]] host_ref ref() const { return host_ref(owner().handle()); }
  // A CUDA device ordinal, an `amd_device` or `host_device`.
  [[nodiscard]] int device() const { return owner().device(); }

  // Has `handler` serve each lane's call of a `host_function`. It replaces any earlier one.
  template <class Function, class Handler>
  void handle(Handler handler) {
    handle(Function::opcode,
           detail::rpc::typed_handler<typename Function::signature>::around(std::move(handler)));
  }

  // Sets or, if empty, removes a handler of whole waves. Throws unless `opcode` is a user_opcode().
  void handle(unsigned opcode, std::function<void(host_request&)> handler) {
    if ((opcode & detail::rpc::user_bit) == 0) {
      throw error("lanemalloc: opcode " + std::to_string(opcode) +
                  " is reserved; make yours with user_opcode()");
    }
    owner().set_handler(opcode, std::move(handler));
  }

  // Waits until every call that the host has received is served, and its effects are visible.
  void drain() const { owner().drain(); }

 private:
  friend struct detail::server_access;

  [[nodiscard]] detail::server_owner& owner() const {
    if (!owner_) throw error("lanemalloc: this server has been moved from");
    return *owner_;
  }

  std::unique_ptr<detail::server_owner> owner_;
};

namespace detail {

struct server_access {
  static server_owner& owner_of(const host_server& server) { return server.owner(); }
};

}  // namespace detail

}  // namespace lanemalloc

// A shared library for `lanemalloc exec --handlers` defines this. The symbol carries the ABI's
// version, since the library uses the classes above.
#define LANEMALLOC_QUOTE(text) #text
#define LANEMALLOC_VERSIONED(name, version) name "_v" LANEMALLOC_QUOTE(version)
#define LANEMALLOC_HANDLERS_SYMBOL \
  LANEMALLOC_VERSIONED("lanemalloc_add_handlers", LANEMALLOC_ABI_VERSION)
extern "C" __attribute__((visibility("default"))) void lanemalloc_add_handlers(
    lanemalloc::host_server& server) __asm__(LANEMALLOC_HANDLERS_SYMBOL);
