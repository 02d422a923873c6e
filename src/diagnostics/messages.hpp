// The wording of what a heap reports. Each function gives one line, without "lanemalloc: ".
#pragma once

#include <cstdint>
#include <lanemalloc/core/layout/report.hpp>
#include <lanemalloc/platform/thread_identity.hpp>
#include <string>

namespace lanemalloc::detail {

// Why a heap last failed to grow.
enum class limiting_factor : unsigned char { limit, device, host, address_space };

struct heap_condition {
  std::uint64_t limit_bytes;
  std::uint64_t mapped_bytes;
  limiting_factor limited_by;
  limiting_factor last_refused_by;  // the same, though it may have grown since
};

// Such as "thread (1, 0, 0) of block (7, 0, 0)".
std::string place_in_grid(const thread_identity& of);
// "GPU 0", "AMD GPU 0" or "the host".
std::string device_name(int device);
std::string format_address(std::uint64_t address);

std::string describe(const exhaustion& failures, const heap_condition& heap, int device);
// For failures after the first ones, of which the device tells only the count.
std::string describe_further_failures(std::uint64_t count, const heap_condition& heap, int device);
// `by` is the thread that made the call, if there was one.
std::string describe(const heap_error& problem, const thread_identity* by, int device);
// Such as "double frees".
const char* plural_name(heap_error_kind kind);

// To standard error, in one write, with "lanemalloc: " before each line; or else to the listener.
void print_lines(const std::string& text);

// Takes the messages of this copy of the library, on any thread. It must not wait for a kernel.
using message_listener = void (*)(const char* text) noexcept;
void set_message_listener(message_listener listener) noexcept;
bool has_message_listener() noexcept;

}  // namespace lanemalloc::detail
