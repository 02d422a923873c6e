// The device side of host calls. docs/host-calls.md is the manual.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/native.hpp>
#include <lanemalloc/rpc/call_protocol.hpp>
#include <lanemalloc/rpc/conversation.hpp>
#include <lanemalloc/rpc/signature.hpp>
#include <lanemalloc/rpc/watchdog.hpp>

namespace lanemalloc {

// Opcodes with the top bit set are the user's. This gives the `number`-th of them.
LANEMALLOC_INLINE constexpr unsigned user_opcode(unsigned number) {
  return detail::rpc::user_bit | number;
}

// Names a function of the host, for `host_ref::call` and `host_server::handle`.
template <unsigned Opcode, class Signature>
struct host_function {
  static_assert((Opcode & detail::rpc::user_bit) != 0, "make the opcode with user_opcode()");
  static constexpr unsigned opcode = Opcode;  // the key of its handler
  using signature = Signature;                // Result(Parameters...)
};

// The host's standard output or standard error, for `host_ref::write`.
enum class host_stream : unsigned char { output, error };

// An open port, which serves the lanes that opened it together. All of them must make the same
// calls on it, though with data and lengths of their own. Until it is closed they must not make
// another host call, nor wait for another thread.
class host_port {
 public:
  // The lanes that share the port, one bit each.
  [[nodiscard]] LANEMALLOC_INLINE unsigned long long lanes() const { return talk_.lanes().lanes(); }
  // This lane's first error, or `ok`.
  [[nodiscard]] LANEMALLOC_INLINE host_status status() const { return talk_.status(); }

  // Adds to the lane's message. After a reply it starts a new one, and drops what was not read.
  LANEMALLOC_INLINE void send(const void* data, detail::usize bytes) { talk_.send(data, bytes); }

  // Ends the message, and waits for the handler unless it has run. Returns the unread bytes of the
  // lane's reply.
  LANEMALLOC_INLINE detail::usize wait_for_reply() { return talk_.wait_for_reply(); }

  // Waits likewise, then reads the reply's next `bytes`. If it has fewer, reads none and fails.
  LANEMALLOC_INLINE host_status recv(void* data, detail::usize bytes) {
    talk_.receive(data, bytes);
    return status();
  }

  // send() of one value and recv() of another. Both must be trivially copyable.
  template <class Message, class Reply>
  LANEMALLOC_INLINE host_status send_and_recv(const Message& message, Reply& reply) {
    static_assert(detail::rpc::is_plain_data<Message> && detail::rpc::is_plain_data<Reply>);
    send(&message, sizeof message);
    return recv(&reply, sizeof reply);
  }

  // Frees the port, as the destructor does. An unfinished message is served, and its reply dropped.
  LANEMALLOC_INLINE host_status close() {
    talk_.close();
    return status();
  }

 private:
  friend class host_ref;
  LANEMALLOC_ALWAYS_INLINE host_port(void* server, unsigned opcode) : talk_(server, opcode) {}

  detail::rpc::conversation<detail::native_platform> talk_;
};

// Names a `host_server`. Pass it to kernels by value; for a server on `host_device`, use it from
// CPU threads. Any set of active lanes may call any member.
class host_ref {
 public:
  host_ref() = default;  // every call fails with `no_server`
  // Converts from and to an opaque pointer.
  LANEMALLOC_INLINE constexpr explicit host_ref(void* handle) : state_(handle) {}
  [[nodiscard]] LANEMALLOC_INLINE constexpr void* handle() const { return state_; }

  // Calls a `host_function` and waits. Returns a `host_result`, whose status says if it failed.
  template <class Function, class... Arguments>
  LANEMALLOC_INLINE auto call(const Arguments&... arguments) const {
    return call_as<typename Function::signature>(Function::opcode, arguments...);
  }

  // The same without waiting. `ok` means that the host has the call, and will serve it.
  template <class Function, class... Arguments>
  LANEMALLOC_INLINE host_status post(const Arguments&... arguments) const {
    host_port port = open(Function::opcode);
    detail::rpc::signature<typename Function::signature>::send(port.talk_, arguments...);
    return port.close();
  }

  // Waits for a free port, and opens it for `opcode`. The port's status() says if that failed.
  [[nodiscard]] LANEMALLOC_ALWAYS_INLINE host_port open(unsigned opcode) const {
    return {state_, opcode};
  }

  // A round trip that does nothing.
  LANEMALLOC_INLINE host_status ping() const {
    return call_as<void()>(code(builtin::nothing)).status;
  }

  // Writes the bytes to the stream in one piece, and flushes it, before returning.
  LANEMALLOC_INLINE host_status write(host_stream stream, const void* data,
                                      detail::usize bytes) const {
    host_port port =
        open(code(stream == host_stream::error ? builtin::write_error : builtin::write_output));
    port.send(data, bytes);
    port.wait_for_reply();
    return port.status();
  }

  // These end the host's process. If the host does not do so, the kernel traps.
  LANEMALLOC_INLINE void exit(int status) const { end_process(builtin::exit, status); }
  LANEMALLOC_INLINE void abort() const { end_process(builtin::abort, 0); }

  // Device memory from the server and not from a heap, at a round trip each. Null on failure;
  // free() gives `handler_failed` for an address that is no such block.
  [[nodiscard]] LANEMALLOC_INLINE void* malloc(detail::usize bytes) const {
    return call_as<void*(detail::usize)>(code(builtin::malloc), bytes).value;
  }
  LANEMALLOC_INLINE host_status free(void* block) const {
    return call_as<void(void*)>(code(builtin::free), block).status;
  }

 private:
  using builtin = detail::rpc::builtin;

  LANEMALLOC_INLINE static constexpr unsigned code(builtin which) {
    return static_cast<unsigned>(which);
  }

  template <class Signature, class... Arguments>
  LANEMALLOC_INLINE typename detail::rpc::signature<Signature>::result call_as(
      unsigned opcode, const Arguments&... arguments) const {
    host_port port = open(opcode);
    detail::rpc::signature<Signature>::send(port.talk_, arguments...);
    return detail::rpc::signature<Signature>::reply::receive(port.talk_);
  }

  // The host answers first, so the caller has to wait for the end.
  LANEMALLOC_INLINE void end_process(builtin how, int status) const {
    if (call_as<void(int)>(code(how), status)) {
      detail::rpc::watchdog<detail::native_platform> wait(
          static_cast<detail::rpc::call_state*>(state_), 1'000'000);
      while (wait.pause()) {
      }
    }
    detail::native_platform::trap();
  }

  void* state_ = nullptr;
};

}  // namespace lanemalloc
