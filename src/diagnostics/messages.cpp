#include "diagnostics/messages.hpp"

#include <array>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/heap.hpp>
#include <sstream>

#include "common/sizes.hpp"
#include "diagnostics/call_site.hpp"
#include "driver/driver.hpp"

namespace lanemalloc::detail {
namespace {

std::string triple(const u32 (&coordinates)[3]) {
  return "(" + std::to_string(coordinates[0]) + ", " + std::to_string(coordinates[1]) + ", " +
         std::to_string(coordinates[2]) + ")";
}

std::string thread_name(const thread_identity& by, int device) {
  if (by.block[0] == host_block) return "the host";
  if (device == host_device) return "CPU thread " + std::to_string(by.block[0]);
  return place_in_grid(by) + " on " + device_name(device);
}

std::string block_name(const heap_error& problem) {
  if (problem.block_bytes == unknown_bytes) return format_address(problem.block);
  return format_address(problem.block) + " (" + std::to_string(problem.block_bytes) + " bytes)";
}

// It carries no data.
constinit std::atomic<message_listener> the_listener{nullptr};

std::string failed(std::uint64_t requests) {
  return std::to_string(requests) + (requests == 1 ? " request failed" : " requests failed");
}

// The live bytes are an estimate, and a heap that is really full still has a little between blocks.
std::string fragmentation(const exhaustion& failures, const heap_condition& heap) {
  const std::uint64_t usable = heap.mapped_bytes - (heap.mapped_bytes / 8);
  const std::uint64_t free = usable - std::min<std::uint64_t>(usable, failures.live_bytes);
  // A small heap is mostly metadata.
  if (failures.largest_bytes > free - std::min<std::uint64_t>(free, metadata_bytes(0))) return "";
  return "The cause is fragmentation: enough is free, but in pieces between live blocks. ";
}

// A small growth can succeed between a refusal and the report of it. The limit is not to blame
// then, if it has room for the request and its metadata.
limiting_factor cause_of(const exhaustion& failures, const heap_condition& heap) {
  const std::uint64_t room = heap.limit_bytes - std::min(heap.limit_bytes, heap.mapped_bytes);
  const bool has_room =
      failures.largest_bytes != 0 &&
      std::max<std::uint64_t>(failures.largest_bytes, 2 * metadata_bytes(0)) < room / 2;
  return has_room && heap.limited_by != limiting_factor::host ? heap.last_refused_by
                                                              : heap.limited_by;
}

std::string remedy(const exhaustion& failures, const heap_condition& heap) {
  if (failures.largest_bytes > u64{max_pages} * page_bytes && failures.failed_requests == 1) {
    return "No limit would meet it.";
  }
  const limiting_factor cause = cause_of(failures, heap);
  if (cause == limiting_factor::device) {
    return "The device has no more memory, so raising LANEMALLOC_LIMIT will not help: free some "
           "elsewhere, or take it first with LANEMALLOC_RESERVE.";
  }
  if (cause == limiting_factor::host) {
    return "The host could not map more, which LANEMALLOC_RESERVE avoids.";
  }
  if (cause == limiting_factor::address_space) {
    return "The process has too little address space for a larger heap: raise `ulimit -v`.";
  }
  return "LANEMALLOC_LIMIT or heap::set_limit raises the limit.";
}

}  // namespace

std::string place_in_grid(const thread_identity& of) {
  return "thread " + triple(of.thread) + " of block " + triple(of.block);
}

std::string device_name(int device) {
  if (is_amd_device(device)) return "AMD GPU " + std::to_string(device - first_amd_device);
  return device == host_device ? "the host" : "GPU " + std::to_string(device);
}

std::string format_address(std::uint64_t address) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), address, 16).ptr);
}

std::string describe(const exhaustion& failures, const heap_condition& heap, int device) {
  std::string largest = std::to_string(failures.largest_bytes) + " bytes";
  if (failures.largest_bytes >= 1024) largest += " (" + format_size(failures.largest_bytes) + ")";
  return "out of memory on " + device_name(device) + ": " + failed(failures.failed_requests) +
         ", the largest for " + largest + ". The limit is " + format_size(heap.limit_bytes) +
         ", with " + format_size(heap.mapped_bytes) + " mapped and about " +
         format_size(failures.live_bytes) + " live. " + fragmentation(failures, heap) +
         remedy(failures, heap);
}

std::string describe_further_failures(std::uint64_t count, const heap_condition& heap, int device) {
  return "out of memory on " + device_name(device) + " again: " + failed(count) +
         ". The limit is " + format_size(heap.limit_bytes) + ", with " +
         format_size(heap.mapped_bytes) + " mapped. " + remedy({}, heap);
}

std::string describe(const heap_error& problem, const thread_identity* by, int device) {
  const std::string freer = by == nullptr ? "" : " by " + thread_name(*by, device);
  const std::string invalid =
      "invalid free of " + format_address(problem.block + problem.offset) + freer;
  const std::string written = ": byte " + std::to_string(problem.offset) + " was written";
  const std::string site = describe(site_of(problem.caller, device));
  const std::string origin = site.empty() ? "" : "; it was allocated by " + site;
  switch (problem.kind) {
    case heap_error_kind::double_free:
      return "double free of " + block_name(problem) + freer + origin;
    case heap_error_kind::interior_free:
      return invalid + ": an interior pointer, " + std::to_string(problem.offset) +
             " bytes into the block at " + block_name(problem) + origin;
    case heap_error_kind::foreign_free:
      return invalid + ": a foreign pointer, which is not in this heap";
    case heap_error_kind::stray_free:
      return invalid + ": it is in the heap, but in no live block";
    case heap_error_kind::overrun:
      return "overrun of " + block_name(problem) + written + origin +
             (by == nullptr ? "" : "; it was freed" + freer);
    case heap_error_kind::write_after_free:
      return "write after free to " + block_name(problem) + written + origin;
    case heap_error_kind::bad_alignment:
      return "invalid request" + freer + ": the alignment " + std::to_string(problem.offset) +
             " is not a power of two, so it gets NULL";
    case heap_error_kind::size_overflow:
      return "invalid request" + freer + ": calloc of " + std::to_string(problem.offset) +
             " times " + std::to_string(problem.block_bytes) + " bytes overflows, so it gets NULL";
  }
  return "a report from the device was overwritten";
}

const char* plural_name(heap_error_kind kind) {
  constexpr std::array<const char*, heap_error_kind_count> names{"double frees",
                                                                 "frees of interior pointers",
                                                                 "frees of foreign pointers",
                                                                 "frees outside any block",
                                                                 "overruns",
                                                                 "writes after free",
                                                                 "bad alignments",
                                                                 "sizes that overflow"};
  return names.at(static_cast<std::size_t>(kind));
}

void set_message_listener(message_listener listener) noexcept {
  the_listener.store(listener, std::memory_order_relaxed);
}

bool has_message_listener() noexcept {
  return the_listener.load(std::memory_order_relaxed) != nullptr;
}

void print_lines(const std::string& text) {
  if (const message_listener listener = the_listener.load(std::memory_order_relaxed)) {
    if (!text.empty()) listener(text.c_str());
    return;
  }
  std::string whole;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) whole += "lanemalloc: " + line + '\n';
  std::fputs(whole.c_str(), stderr);
}

}  // namespace lanemalloc::detail
