// The device's end of rpc/call_protocol.hpp.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/wave.hpp>
#include <lanemalloc/rpc/call_protocol.hpp>
#include <lanemalloc/rpc/port_lease.hpp>

namespace lanemalloc::detail::rpc {

// All the lanes that open it must call each member. They may differ in opcode, data and length, so
// lanes that arrive together share one port and never compete. A lane whose call has failed keeps
// its first error, and still takes part in the others' collectives.
//
// Bytes are staged in the lane's own memory, and cross the bus only when a buffer is full or the
// turn ends. So a short message and its reply are one round trip.
template <class Platform>
class conversation {
 public:
  // `server` is a `call_state`, or null.
  LANEMALLOC_ALWAYS_INLINE conversation(void* server, u32 opcode)
      : lanes_(wave<Platform>::active(key_of(server))),
        lease_(static_cast<call_state*>(server)),
        opcode_(opcode) {
    if (server == nullptr) {
      status_ = host_status::no_server;
    } else if constexpr (Platform::may_run_in_lockstep) {
      Platform::in_turns(key_of(server), [this] { open(); });
    } else {
      open();
    }
  }
  conversation(const conversation&) = delete;
  conversation& operator=(const conversation&) = delete;
  LANEMALLOC_INLINE ~conversation() { close(); }

  [[nodiscard]] LANEMALLOC_INLINE wave<Platform> lanes() const { return lanes_; }
  [[nodiscard]] LANEMALLOC_INLINE host_status status() const { return status_; }
  LANEMALLOC_INLINE void fail(host_status why) {
    if (status_ == host_status::ok) status_ = why;
  }

  LANEMALLOC_OUTLINE void send(const void* data, u64 bytes) {
    if (!is_sending_) cursor_ = 0;
    is_sending_ = true;
    const auto* from = static_cast<const unsigned char*>(data);
    while (port_ != nullptr) {
      const u32 count = room_for(bytes);
      copy(staged_bytes() + cursor_, from, count);
      cursor_ += count;
      from += count;
      bytes -= count;
      if (!lanes_.any(bytes != 0)) return;
      exchange(step::keep);
    }
  }

  // Ends the turn's sending, if it has not ended. Returns how much of the reply is unread.
  LANEMALLOC_INLINE u64 wait_for_reply() {
    if (is_sending_ && port_ != nullptr) exchange(step::answer);
    return port_ == nullptr ? 0 : reply_bytes_ - read_bytes_;
  }

  // If fewer than `bytes` are unread, the lane fails and reads nothing.
  LANEMALLOC_OUTLINE void receive(void* data, u64 bytes) {
    if (bytes > wait_for_reply()) {
      fail(host_status::bad_reply);
      bytes = 0;
    }
    auto* to = static_cast<unsigned char*>(data);
    while (port_ != nullptr) {
      const u32 count = room_for(bytes);
      copy(to, staged_bytes() + cursor_, count);
      cursor_ += count;
      read_bytes_ += count;
      to += count;
      bytes -= count;
      if (!lanes_.any(bytes != 0)) return;
      exchange(step::go_on);
    }
  }

  // A turn that is still being sent is served with no reply.
  LANEMALLOC_INLINE void close() {
    if (port_ == nullptr) return;
    if (is_sending_) exchange(step::post);
    leave();
  }

 private:
  // Servers' memory starts on a granule boundary, so two servers never share a key.
  LANEMALLOC_ALWAYS_INLINE static u32 key_of(const void* server) {
    return static_cast<u32>(reinterpret_cast<u64>(server) >> 20);
  }

  LANEMALLOC_OUTLINE void open() {
    // The first sync puts every lane's earlier posts before the leader's ticket.
    lanes_.sync();
    const u64 taken = lanes_.from_leader(lanes_.leads() ? reinterpret_cast<u64>(lease_.take()) : 0);
    lanes_.sync();
    port_ = reinterpret_cast<call_port*>(taken);
    if (port_ == nullptr) fail(host_status::timed_out);
  }

  LANEMALLOC_INLINE void leave() {
    lanes_.sync();
    if (lanes_.leads()) lease_.release();
    port_ = nullptr;
  }

  // The syncs extend the leader's release and acquire to the other lanes' accesses.
  LANEMALLOC_OUTLINE void exchange(step wanted) {
    const u32 lane = Platform::lane();
    const u32 staged = wanted == step::go_on ? 0 : cursor_;
    port_->notes[lane] = {wanted == step::go_on ? read_bytes_ : staged, opcode_};
    for (u32 at = 0; at * sizeof(chunk) < staged; ++at) port_->buffers[at][lane] = staged_[at];
    if (lanes_.leads()) port_->header = port_header::of(lanes_.lanes(), lease_.ticket(), wanted);
    cursor_ = 0;

    lanes_.sync();
    bool is_lost = false;
    if (lanes_.leads()) {
      lease_.hand_over();
      if (wanted == step::post) lease_.publish_post();
      is_lost = wanted != step::post && !lease_.await_reply();
    }
    lanes_.sync();

    if (lanes_.any(is_lost)) {
      fail(host_status::timed_out);
      leave();
    } else if (wanted == step::answer || wanted == step::go_on) {
      if (wanted == step::answer) read_bytes_ = 0;
      is_sending_ = false;
      take_reply(*port_, lane);
    }
  }

  // Reads the first chunk unconditionally, so that it crosses the bus together with the note.
  LANEMALLOC_INLINE void take_reply(const call_port& port, u32 lane) {
    const lane_note told = port.notes[lane];
    const chunk first = port.buffers[0][lane];
    staged_[0] = first;
    reply_bytes_ = told.count;
    fail(static_cast<host_status>(told.code));
    if (told.count - read_bytes_ <= sizeof(chunk)) return;
    const chunk rest[] = {port.buffers[1][lane], port.buffers[2][lane], port.buffers[3][lane]};
    static_assert(sizeof first + sizeof rest == packet_bytes);
    for (u32 at = 1; at < buffer_chunks; ++at) staged_[at] = rest[at - 1];
  }

  LANEMALLOC_INLINE unsigned char* staged_bytes() {
    return reinterpret_cast<unsigned char*>(staged_);
  }

  [[nodiscard]] LANEMALLOC_INLINE u32 room_for(u64 bytes) const {
    return static_cast<u32>(min_of(bytes, u64{packet_bytes - cursor_}));
  }

  LANEMALLOC_INLINE static void copy(unsigned char* to, const unsigned char* from, u32 count) {
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a value's padding goes along
    for (u32 at = 0; at < count; ++at) to[at] = from[at];
  }

  chunk staged_[buffer_chunks] = {};
  wave<Platform> lanes_;
  port_lease<Platform> lease_;  // only the leader's holds the port
  call_port* port_ = nullptr;   // null before and after, in all lanes alike
  u64 reply_bytes_ = 0;
  u64 read_bytes_ = 0;
  u32 opcode_;
  u32 cursor_ = 0;  // in `staged_`
  host_status status_ = host_status::ok;
  bool is_sending_ = true;
};

}  // namespace lanemalloc::detail::rpc
