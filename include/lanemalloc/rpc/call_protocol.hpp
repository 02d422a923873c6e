// What a kernel and a `host_server` say to each other.
//
// A conversation is a series of turns. In each, every lane sends a stream of bytes, the handler
// runs once, and every lane reads a stream back. A stream crosses 64 bytes at a time, and the host
// keeps the parts. So the host never waits for the device, and a caller may vanish at any point.
//
// Each conversation draws a ticket as it opens, and the host serves waiting ports in ticket order.
// So a call never overtakes one that its thread posted earlier, though they use different ports.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/rpc/channel.hpp>

namespace lanemalloc {

// How a host call ended.
enum class host_status : detail::u32 {
  ok,              // the handler ran, or for a post, the host has the call
  unknown_opcode,  // it has no handler
  handler_failed,  // it threw, or the arguments were not what it takes
  bad_reply,       // the reply was not as long as the caller expected
  timed_out,       // the host may or may not serve the call later
  no_server,       // the ref was default-constructed
};

}  // namespace lanemalloc

namespace lanemalloc::detail::rpc {

constexpr u32 user_bit = 0x8000'0000;

enum class builtin : u32 {
  nothing = 1,
  write_output,  // the bytes
  write_error,
  exit,  // an int
  abort,
  malloc,  // a size, for an address
  free,    // an address
};

constexpr u32 first_loader_opcode = 0x100;

// What the device wants of the host when it hands a port over.
enum class step : unsigned char {
  keep,    // keep the buffers, since more will follow
  answer,  // the input is complete: run the handlers, and start the replies
  go_on,   // refill the buffers from the replies
  post,    // run the handlers, and drop the replies
};

// The widest access that a lane can make. Across the bus, accesses cost more than bytes do.
struct alignas(16) chunk {
  u64 words[2];
};

constexpr u32 buffer_chunks = packet_bytes / sizeof(chunk);

struct alignas(16) lane_note {
  // To the host: the bytes in the buffer, or for `go_on` the place in the reply to start from.
  // From the host: the length of the whole reply.
  u64 count;
  // To the host, an opcode. From the host, a `host_status`.
  u64 code;
};

struct alignas(16) port_header {
  u64 lanes;
  // A ticket, above two bits of `step`. A new one tells the host to forget the port's past.
  u64 word;

  LANEMALLOC_INLINE static port_header of(u64 lanes, u64 ticket, step wanted) {
    return {lanes, (ticket << 2) | static_cast<u64>(wanted)};
  }
  [[nodiscard]] LANEMALLOC_INLINE u64 ticket() const { return word >> 2; }
  [[nodiscard]] LANEMALLOC_INLINE step wanted() const { return static_cast<step>(word & 3); }
};

struct call_port {
  port_header header;
  alignas(64) lane_note notes[max_lanes];
  // A lane's buffer is a column, so that a wave's short messages lie together and cross together.
  chunk buffers[buffer_chunks][max_lanes];
};

using call_channel = basic_channel<call_port>;

// The start of the memory that both sides see. The channel follows it. Access is atomic, relaxed
// and at system scope: no word carries data.
struct call_mailbox {
  // The host adds 1 for each port that it serves.
  alignas(line_bytes) u32 progress;
  // The host's running time, in ticks from 1. It stands still while the host's process is stopped,
  // and is 0 in a child of `fork`, which has no server.
  u32 clock;
  // The device sets this to 1 when it gives up waiting.
  alignas(line_bytes) u32 gave_up;
};

// Passes a port from wave to wave. It also keeps the port's latest request, and whether that may
// still be unanswered, which spares the next wave two reads across the bus.
struct alignas(line_bytes) port_lock {
  static constexpr u32 held = 1;
  static constexpr u32 unanswered = 2;
  static constexpr u32 request_step = 4;

  u32 word;
};

// What a `host_ref` points to, in the device's own memory. A zeroed lock for each port follows it.
struct alignas(line_bytes) call_state {
  // A waiting wave looks at the host's progress this often.
  static constexpr u64 look_ns = 16'000'000;

  call_mailbox* box;  // as the device sees it
  u32 port_count;
  u32 patience_ticks;
  // 1 + the host's `progress` when a wave last gave up; 0 if none has.
  u64 silent_at;
  alignas(line_bytes) u64 tickets_drawn;
};

}  // namespace lanemalloc::detail::rpc
