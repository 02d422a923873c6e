// The memory through which a device calls its host.
//
// A channel is an array of ports in memory that both sides see. A port serves one wave at a time
// and has two counters, each with one writer: the device advances `request`, and the host advances
// `reply` to match. While they are equal the device owns the port's contents; while they differ the
// host does. So neither side needs an atomic read-modify-write across the bus, and a caller that
// leaves without its reply does no harm: the port is not used again until the host has answered.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail::rpc {

constexpr u32 max_lanes = 64;
constexpr u32 packet_bytes = 64;

enum class status : u32 {  // NOLINT(performance-enum-size): the width is part of the port's layout
  ok,
  unknown_opcode,
  handler_failed,
  timed_out,  // set by the caller itself, and never sent by the host
};

// One lane's argument, which the host overwrites with that lane's result.
struct alignas(packet_bytes) packet {
  unsigned char bytes[packet_bytes];

  template <class T>
  LANEMALLOC_INLINE void put(const T& value) {
    *as<T>(this) = value;
  }
  template <class T>
  [[nodiscard]] LANEMALLOC_INLINE T get() const {
    return *as<const T>(this);
  }

 private:
  template <class T, class Self>
  LANEMALLOC_INLINE static T* as(Self* self) {
    static_assert(sizeof(T) <= packet_bytes && __is_trivially_copyable(T));
    return reinterpret_cast<T*>(self->bytes);
  }
};

struct port {
  u64 lanes;  // whose packets take part
  u32 opcode;
  status result;
  packet packets[max_lanes];
};

// A view of `bytes(port_count)` bytes, aligned to 64 and zeroed before first use. Each side makes
// its own view, from the address at which it sees them. The counters are packed apart from the
// ports, so that an idle server reads few cache lines.
template <class Port>
class basic_channel {
 public:
  LANEMALLOC_INLINE static constexpr u64 bytes(u32 port_count) {
    return (u64{port_count} * sizeof(Port)) + (2 * u64{counter_stride(port_count)} * sizeof(u32));
  }

  LANEMALLOC_INLINE basic_channel(void* memory, u32 port_count)
      : ports_(static_cast<Port*>(memory)), port_count_(port_count) {}

  [[nodiscard]] LANEMALLOC_INLINE u32 port_count() const { return port_count_; }
  [[nodiscard]] LANEMALLOC_INLINE Port* at(u32 index) const { return ports_ + index; }
  [[nodiscard]] LANEMALLOC_INLINE u32* request(u32 index) const {
    return reinterpret_cast<u32*>(ports_ + port_count_) + index;
  }
  [[nodiscard]] LANEMALLOC_INLINE u32* reply(u32 index) const {
    return request(index) + counter_stride(port_count_);
  }

 private:
  // Keeps the two writers out of each other's cache lines.
  LANEMALLOC_INLINE static constexpr u32 counter_stride(u32 port_count) {
    return (port_count + 15) / 16 * 16;
  }

  Port* ports_;
  u32 port_count_;
};

using channel = basic_channel<port>;

}  // namespace lanemalloc::detail::rpc
