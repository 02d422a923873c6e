// The host's end of rpc/call_protocol.hpp: it gathers messages, runs handlers and sends replies.
#pragma once

#include <lanemalloc/host_server.hpp>
#include <lanemalloc/rpc/call_protocol.hpp>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace lanemalloc::detail {

class call_dispatcher {
 public:
  static constexpr u64 mailbox_bytes(u32 port_count) {
    return sizeof(rpc::call_mailbox) + rpc::call_channel::bytes(port_count);
  }

  // `mailbox` is that many zeroed bytes.
  call_dispatcher(void* mailbox, u32 port_count);

  // Any thread may call these two, and a handler the first.
  void set_handler(u32 opcode, request_handler handler);
  void wait_until_served() const;

  // Answers each waiting port once, and says whether there was any. One thread at a time calls it.
  bool serve() noexcept;

 private:
  // What the host keeps of one port's conversation.
  struct record {
    std::vector<lane_turn> parts;  // made at the port's first use
    u64 ticket = 0;
    u64 damaged_ticket = 0;  // of a conversation that the host has lost part of
    u64 lanes = 0;
    u32 turn = 0;
    bool is_answered = false;     // the parts are of a turn that has ended
    bool has_long_reply = false;  // the device may come back for more of it
  };

  struct waiting_port {
    u64 ticket;
    u32 index;
    u32 request;
  };

  static void forget_turn(record& kept);
  void find_waiting(u64 last_ticket);
  void answer(u32 index) noexcept;
  void take_step(u32 index, rpc::port_header header, record& kept);
  void run_handlers(u32 index, rpc::call_port& port, record& kept);
  void run_handler(u32 opcode, host_request request, rpc::call_port& port, record& kept);
  std::shared_ptr<request_handler> handler_for(u32 opcode);
  void report(u32 opcode, host_status status, const std::exception_ptr& cause);

  rpc::call_mailbox* box_;
  rpc::call_channel ports_;
  std::vector<record> records_;
  std::vector<waiting_port> waiting_;  // by ticket; it has room for every port
  // Opcodes and statuses. GCC would export a template of an enumeration from a shared library.
  std::set<std::pair<u32, u32>> reported_;
  u32 progress_ = 0;
  bool timeout_reported_ = false;

  // Never held while a handler runs. A handler that is replaced meanwhile lives until it returns.
  std::mutex handlers_mutex_;
  std::unordered_map<u32, std::shared_ptr<request_handler>> handlers_;
};

}  // namespace lanemalloc::detail
