// The host calls that every server answers.
#pragma once

#include <cstdio>
#include <optional>
#include <string_view>

#include "host_calls/call_dispatcher.hpp"
#include "host_calls/device_arena.hpp"

namespace lanemalloc::detail {

// A kernel's request to end the process.
struct ending {
  bool aborts;
  int status;
};

// The first exit or abort is stored in `requested`, for the serving thread to carry out.
void add_builtin_calls(call_dispatcher& calls, device_arena& memory,
                       std::optional<ending>& requested);

// Writes in one piece, and flushes. Throws std::system_error if the stream does not take it.
void write_through(std::FILE* stream, std::string_view text);

// Flushes C's streams, but runs no destructor or `atexit` handler: those wait for the device,
// whose kernel is still running.
[[noreturn]] void end_process(ending how) noexcept;

}  // namespace lanemalloc::detail
