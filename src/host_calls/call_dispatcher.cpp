#include "host_calls/call_dispatcher.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <lanemalloc/platform/host.hpp>
#include <string_view>
#include <thread>

#include "common/error_text.hpp"

namespace lanemalloc::detail {
namespace {

template <class Action>
void for_each_bit(u64 lanes, Action action) {
  for (; lanes != 0; lanes &= lanes - 1) action(lowest_bit(lanes));
}

// The device has just written these lines, so each would otherwise be a cache miss in turn.
void prefetch(const rpc::call_port& port, u64 lanes) {
  constexpr u32 lanes_per_line = 64 / sizeof(rpc::chunk);
  for (u32 lane = 0; lane < rpc::max_lanes && lanes >> lane != 0; lane += lanes_per_line) {
    __builtin_prefetch(&port.notes[lane], 1);
    __builtin_prefetch(&port.buffers[0][lane], 1);
  }
}

void take_message(const rpc::call_port& port, u32 lane, rpc::lane_bytes& message) {
  const u64 bytes = std::min(port.notes[lane].count, u64{rpc::packet_bytes});
  char* const to = message.extend(bytes);
  for (u64 row = 0; row * sizeof(rpc::chunk) < bytes; ++row) {
    std::memcpy(to + (row * sizeof(rpc::chunk)), &port.buffers[row][lane], sizeof(rpc::chunk));
  }
}

void put_reply(rpc::call_port& port, u32 lane, std::string_view reply, u64 from,
               host_status status) {
  for (u32 row = 0; row < rpc::buffer_chunks && from < reply.size(); ++row) {
    std::memcpy(&port.buffers[row][lane], &reply[from], sizeof(rpc::chunk));
    from += sizeof(rpc::chunk);
  }
  port.notes[lane] = {.count = reply.size(), .code = static_cast<u64>(status)};
}

std::string describe(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::exception& failure) {
    return without_prefix(failure.what());
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

}  // namespace

call_dispatcher::call_dispatcher(void* mailbox, u32 port_count)
    : box_(static_cast<rpc::call_mailbox*>(mailbox)),
      ports_(box_ + 1, port_count),
      records_(port_count) {
  waiting_.reserve(port_count);
}

void call_dispatcher::set_handler(u32 opcode, request_handler handler) {
  auto other = handler ? std::make_shared<request_handler>(std::move(handler)) : nullptr;
  // The old handler's destructor is the user's code too, so it runs after the lock is dropped.
  const std::scoped_lock lock(handlers_mutex_);
  handlers_[opcode].swap(other);
}

std::shared_ptr<request_handler> call_dispatcher::handler_for(u32 opcode) {
  const std::scoped_lock lock(handlers_mutex_);
  const auto found = handlers_.find(opcode);
  return found == handlers_.end() ? nullptr : found->second;
}

// The serving thread waits for nobody, so this lasts only as long as the user's handlers do.
void call_dispatcher::wait_until_served() const {
  for (u32 index = 0; index < ports_.port_count(); ++index) {
    // Relaxed: only its value is used.
    const u32 request = host_platform::load(ports_.request(index), order::relaxed, scope::system);
    // Pairs with the release in serve(). The counters wrap.
    while (static_cast<i32>(
               host_platform::load(ports_.reply(index), order::acquire, scope::system) - request) <
           0) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
}

void call_dispatcher::find_waiting(u64 last_ticket) {
  waiting_.clear();
  const rpc::call_channel ports = ports_;
  for (u32 index = 0; index < ports.port_count(); ++index) {
    // Pairs with the release in port_lease::hand_over, after which the host owns the port.
    const u32 request = host_platform::load(ports.request(index), order::acquire, scope::system);
    if (request == host_platform::load(ports.reply(index), order::relaxed, scope::system)) continue;
    const u64 ticket = ports.at(index)->header.ticket();
    if (ticket <= last_ticket) waiting_.push_back({ticket, index, request});
  }
  std::ranges::sort(waiting_, {}, &waiting_port::ticket);
}

bool call_dispatcher::serve() noexcept {
  find_waiting(~u64{0});
  // The first scan may have passed a port just before it was posted. The second finds every request
  // with a lower ticket than those that the first found.
  if (!waiting_.empty()) find_waiting(waiting_.back().ticket);
  for (const waiting_port& each : waiting_) {
    answer(each.index);
    // Pairs with the acquire in port_lease::has_come.
    host_platform::store(ports_.reply(each.index), each.request, order::release, scope::system);
    // The port holds the whole reply, so clear the record now, while no caller is waiting.
    if (record& kept = records_[each.index]; kept.is_answered && !kept.has_long_reply) {
      forget_turn(kept);
    }
  }
  if (!timeout_reported_ &&
      host_platform::load(&box_->gave_up, order::relaxed, scope::system) != 0) {
    timeout_reported_ = true;
    std::fprintf(stderr,
                 "lanemalloc: the device gave up waiting for a host call: a handler took longer "
                 "than the server's patience, or every port was held open.\n");
  }
  return !waiting_.empty();
}

// Handlers' exceptions do not get this far. What does is a lack of host memory, or a port that a
// kernel has overwritten; either fails the rest of the conversation.
void call_dispatcher::answer(u32 index) noexcept {
  rpc::call_port& port = *ports_.at(index);
  const rpc::port_header header = port.header;
  prefetch(port, header.lanes);
  record& kept = records_[index];
  try {
    if (header.ticket() != kept.damaged_ticket) take_step(index, header, kept);
  } catch (const std::exception& failure) {
    kept.damaged_ticket = header.ticket();
    std::fprintf(stderr, "lanemalloc: a host call was lost: %s\n", failure.what());
  }
  if (header.ticket() == kept.damaged_ticket) {
    for_each_bit(header.lanes, [&](u32 lane) {
      port.notes[lane] = {.count = 0, .code = static_cast<u64>(host_status::handler_failed)};
    });
  }
  // Relaxed: it carries no data.
  host_platform::store(&box_->progress, ++progress_, order::relaxed, scope::system);
}

void call_dispatcher::forget_turn(record& kept) {
  for_each_bit(std::exchange(kept.lanes, 0), [&](u32 lane) {
    lane_turn& part = kept.parts[lane];
    part.message.clear();
    part.reply.clear();
    if (part.failure) part.failure = nullptr;
  });
}

void call_dispatcher::take_step(u32 index, rpc::port_header header, record& kept) {
  rpc::call_port& port = *ports_.at(index);
  const rpc::step wanted = header.wanted();
  kept.parts.resize(rpc::max_lanes);
  if (header.ticket() != kept.ticket || (kept.is_answered && wanted != rpc::step::go_on)) {
    forget_turn(kept);
    kept.lanes = header.lanes;
    kept.turn = header.ticket() == kept.ticket ? kept.turn + 1 : 0;
    kept.ticket = header.ticket();
    kept.is_answered = false;
  }

  for_each_bit(header.lanes, [&](u32 lane) {
    if (wanted == rpc::step::go_on) {
      put_reply(port, lane, kept.parts[lane].reply.view(), port.notes[lane].count, host_status::ok);
    } else {
      take_message(port, lane, kept.parts[lane].message);
    }
  });
  if (wanted == rpc::step::answer || wanted == rpc::step::post) run_handlers(index, port, kept);
}

void call_dispatcher::run_handlers(u32 index, rpc::call_port& port, record& kept) {
  kept.is_answered = true;
  kept.has_long_reply = false;
  for (u64 rest = kept.lanes; rest != 0;) {
    const u64 opcode = port.notes[lowest_bit(rest)].code;
    u64 alike = 0;
    for_each_bit(rest, [&](u32 lane) {
      if (port.notes[lane].code == opcode) alike |= bit_at(lane);
    });
    run_handler(static_cast<u32>(opcode), {kept.parts.data(), alike, index, kept.turn}, port, kept);
    rest &= ~alike;
  }
}

void call_dispatcher::run_handler(u32 opcode, host_request request, rpc::call_port& port,
                                  record& kept) {
  const std::shared_ptr<request_handler> handler = handler_for(opcode);
  std::exception_ptr common_failure;
  try {
    if (handler) (*handler)(request);
  } catch (...) {
    common_failure = std::current_exception();
  }

  for_each_bit(request.lanes(), [&](u32 lane) {
    lane_turn& part = kept.parts[lane];
    const std::exception_ptr& cause = part.failure ? part.failure : common_failure;
    host_status status = host_status::ok;
    if (!handler || cause) {
      status = handler ? host_status::handler_failed : host_status::unknown_opcode;
      part.reply.clear();
      report(opcode, status, cause);
    }
    put_reply(port, lane, part.reply.view(), 0, status);
    kept.has_long_reply |= part.reply.view().size() > rpc::packet_bytes;
  });
}

// Prints once for each opcode, since a whole grid tends to fail in the same way.
void call_dispatcher::report(u32 opcode, host_status status, const std::exception_ptr& cause) {
  if (!reported_.emplace(opcode, static_cast<u32>(status)).second) return;
  if (cause) {
    std::fprintf(stderr, "lanemalloc: the handler of host call %#x failed: %s\n", opcode,
                 describe(cause).c_str());
  } else {
    std::fprintf(stderr, "lanemalloc: host call %#x has no handler\n", opcode);
  }
}

}  // namespace lanemalloc::detail
