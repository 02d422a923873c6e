// How a typed call's arguments and result cross a port.
//
// Arguments go one after another, as their bytes. A `const char*` goes as a byte that says whether
// it is null, and then as the string with its terminator.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/rpc/call_protocol.hpp>

namespace lanemalloc {

// The result of a host call, true if its status is `ok`. Otherwise `value` is value-initialized.
template <class T>
struct host_result {
  host_status status;
  T value;

  LANEMALLOC_INLINE explicit operator bool() const { return status == host_status::ok; }
};

template <>
struct host_result<void> {
  host_status status;

  LANEMALLOC_INLINE explicit operator bool() const { return status == host_status::ok; }
};

}  // namespace lanemalloc

namespace lanemalloc::detail::rpc {

template <class T>
inline constexpr bool is_plain_data = __is_trivially_copyable(T);
template <>
inline constexpr bool is_plain_data<void> = true;

template <class Conversation, class T>
LANEMALLOC_INLINE void send_argument(Conversation& port, const T& value) {
  port.send(&value, sizeof value);  // NOLINT(bugprone-sizeof-expression): pointers go as they are
}

template <class Conversation>
LANEMALLOC_INLINE void send_argument(Conversation& port, const char* text) {
  const bool is_string = text != nullptr;
  u64 bytes = 0;
  for (bool goes_on = is_string; goes_on; ++bytes) goes_on = text[bytes] != '\0';
  port.send(&is_string, 1);
  port.send(text, bytes);
}

template <class Result>
struct reply_of {
  template <class Conversation>
  LANEMALLOC_INLINE static host_result<Result> receive(Conversation& port) {
    host_result<Result> result{};
    constexpr u64 bytes = sizeof(Result);  // NOLINT(bugprone-sizeof-expression): as above
    const bool fits = port.wait_for_reply() == bytes;
    if (!fits) port.fail(host_status::bad_reply);
    port.receive(&result.value, fits ? bytes : 0);
    result.status = port.status();
    return result ? result : host_result<Result>{result.status, {}};
  }
};

template <>
struct reply_of<void> {
  template <class Conversation>
  LANEMALLOC_INLINE static host_result<void> receive(Conversation& port) {
    if (port.wait_for_reply() != 0) port.fail(host_status::bad_reply);
    return host_result<void>{port.status()};
  }
};

template <class Signature>
struct signature;

template <class Result, class... Parameters>
struct signature<Result(Parameters...)> {
  static_assert((is_plain_data<Result> && ... && is_plain_data<Parameters>),
                "a host function takes and returns trivially copyable values, and no references");

  using result = host_result<Result>;
  using reply = reply_of<Result>;

  // Converts the arguments as an ordinary call would.
  template <class Conversation>
  LANEMALLOC_INLINE static void send([[maybe_unused]] Conversation& port, Parameters... arguments) {
    (send_argument(port, arguments), ...);
  }
};

}  // namespace lanemalloc::detail::rpc
