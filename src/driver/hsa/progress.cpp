#include "driver/hsa/progress.hpp"

#include <cinttypes>
#include <cstdio>

namespace lanemalloc::detail::hsa {
namespace {

constexpr std::uint64_t looks_per_second = 100;

// A bad access or a reset stops every queue of the process for good, and calls no queue's callback.
std::atomic<status> process_fault = success;
std::atomic<std::uint64_t> fault_address;
// Relaxed: the flag carries no data.
std::atomic<bool> survives_faults;

status note_event(const event* happened, void* /*data*/) {
  const bool is_access = happened->type == event_memory_fault;
  if (!is_access && happened->type != event_reset) return error_general;
  if (is_access) fault_address.store(happened->address, std::memory_order_relaxed);
  // Pairs with the acquire in fault().
  process_fault.store(is_access ? error_memory_fault : error_general, std::memory_order_release);
  // An error leaves the outcome to other handlers, such as HIP's, or else to the runtime.
  return survives_faults.load(std::memory_order_relaxed) ? success : error_general;
}

}  // namespace

progress::progress(std::size_t most_outstanding) {
  // A runtime that takes only one handler refuses this one, and the program's then decides.
  [[maybe_unused]] static const status registered = runtime().on_event(note_event, nullptr);
  check(runtime().system_info(system_ticks_per_second, &ticks_between_looks_),
        "hsa_system_get_info");
  ticks_between_looks_ /= looks_per_second;
  signals_.reserve(most_outstanding);
  while (signals_.size() < most_outstanding) {
    signal made;
    const status created = runtime().signal_create(0, 0, nullptr, &made);
    if (created != success) destroy_signals();
    check(created, "hsa_signal_create");
    signals_.push_back(made);
  }
}

void progress::destroy_signals() noexcept {
  for (const signal each : signals_) runtime().signal_destroy(each);
}

bool progress::wait_for_room() const noexcept {
  if (started() >= signals_.size()) wait_for(started() + 1 - signals_.size());
  return !is_stopped();
}

signal progress::add() noexcept {
  const signal completion = signal_of(started());
  runtime().signal_store(completion, 1);
  // Pairs with the acquire in started(): whoever counts a piece also finds its signal set.
  started_.fetch_add(1, std::memory_order_release);
  return completion;
}

std::uint64_t progress::started() const noexcept {
  return started_.load(std::memory_order_acquire);
}

// A piece has also ended if a later one has taken its signal. The signal's acquire pairs with the
// release at the end of the piece.
bool progress::has_reached(std::uint64_t count) const noexcept {
  return count == 0 || runtime().signal_load(signal_of(count - 1)) == 0 ||
         started() - count >= signals_.size();
}

bool progress::wait_for(std::uint64_t count) const noexcept {
  while (!has_reached(count)) {
    if (is_stopped()) return false;
    runtime().signal_wait(signal_of(count - 1), condition_less, 1, ticks_between_looks_,
                          wait_blocked);
  }
  return true;
}

// Relaxed: the status is all that it carries.
void progress::stop(status reason) noexcept {
  stopped_by_.store(reason, std::memory_order_relaxed);
}

// A copy reports its failure by making the signal negative.
bool progress::is_stopped() const noexcept {
  return stopped_by_.load(std::memory_order_relaxed) != success ||
         process_fault.load(std::memory_order_relaxed) != success ||
         runtime().signal_load(signal_of(started() - 1)) < 0;
}

std::string progress::fault() const {
  if (!is_stopped()) return {};
  const status everywhere = process_fault.load(std::memory_order_acquire);
  if (everywhere == error_memory_fault) {
    std::array<char, 48> text{};
    std::snprintf(text.data(), text.size(), "a bad access to 0x%" PRIx64,
                  fault_address.load(std::memory_order_relaxed));
    return text.data();
  }
  if (everywhere != success) return "the GPU was reset";
  const status reason = stopped_by_.load(std::memory_order_relaxed);
  if (reason == error_out_of_resources) return "the GPU has no memory for the threads' stacks";
  return error_name(reason == success ? error_general : reason);
}

void survive_memory_faults() noexcept { survives_faults.store(true, std::memory_order_relaxed); }

}  // namespace lanemalloc::detail::hsa
