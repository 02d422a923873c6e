#include "diagnostics/reporter.hpp"

#include <algorithm>
#include <exception>
#include <lanemalloc/platform/host.hpp>

namespace lanemalloc::detail {
namespace {

using namespace std::chrono_literals;

// Short, so that the message is out before a program has learnt of a fault and aborted.
constexpr auto quiet_time = 3ms;
constexpr auto longest_delay = 100ms;

template <class T>
T read(const T& word, order how) {
  return host_platform::load(&word, how, scope::system);
}

}  // namespace

void reporter::print(urgency when, heap_condition heap) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    print_timeout();
    print_errors();
    print_exhaustion(when, heap);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call tries again
  }
}

bool reporter::has_printed_misuse() noexcept {
  const std::scoped_lock lock(mutex_);
  return std::any_of(printed_.begin(),
                     printed_.begin() + static_cast<u32>(heap_error_kind::write_after_free) + 1,
                     [](const auto& of_kind) { return of_kind.any(); });
}

void reporter::print_timeout() {
  // Relaxed: the flag carries no data.
  if (has_timed_out_ || read(box_->host_side.gave_up, order::relaxed) == 0) return;
  has_timed_out_ = true;
  print_lines(
      "the device gave up waiting for the heap to grow, so malloc may have returned "
      "NULL: a driver call did not return. LANEMALLOC_RESERVE maps memory up front instead.");
}

void reporter::print_errors() {
  for (u32 kind = 0; kind < heap_error_kind_count; ++kind) {
    // A kernel can die between taking a record and filling it, so later ones may be ready first.
    for (u32 ordinal = 0; ordinal < described_per_kind; ++ordinal) {
      const error_record& record = box_->log.errors[kind][ordinal];
      // Pairs with the release in host_source::describe.
      if (printed_.at(kind)[ordinal] || read(record.is_ready, order::acquire) == 0) continue;
      print_lines(describe(record.problem, &record.by, device_));
      if (printed_.at(kind).set(ordinal).all()) {
        print_lines(std::string("further ") + plural_name(static_cast<heap_error_kind>(kind)) +
                    " are only counted");
      }
    }
  }
}

void reporter::print_exhaustion(urgency when, heap_condition heap) {
  const exhaustion& posted = box_->log.failures;
  // Pairs with the release in host_source::publish.
  const u64 count = read(posted.failed_requests, order::acquire);
  const bool is_first = printed_failures_ == 0;
  if (count <= printed_failures_ || (!is_first && !has_message_listener())) return;

  const clock::time_point now = clock::now();
  if (seen_failures_ == printed_failures_) {
    first_failure_ = now;
    at_first_failure_ = heap;
  }
  if (seen_failures_ != count) last_failure_ = now;
  seen_failures_ = count;
  const bool is_due =
      is_first ? now - last_failure_ >= quiet_time || now - first_failure_ >= longest_delay
               : now - last_failure_ >= longest_delay;
  if (when == urgency::when_quiet && !is_due) return;

  if (has_timed_out_) at_first_failure_.limited_by = limiting_factor::host;
  const exhaustion failures{.failed_requests = count,
                            .largest_bytes = read(posted.largest_bytes, order::relaxed),
                            .live_bytes = read(posted.live_bytes, order::relaxed)};
  print_lines(
      is_first ? describe(failures, at_first_failure_, device_)
               : describe_further_failures(count - printed_failures_, at_first_failure_, device_));
  printed_failures_ = count;
}

}  // namespace lanemalloc::detail
