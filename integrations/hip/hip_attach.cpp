#include "hip/hip_attach.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <lanemalloc/device_heap.hpp>

#include "attach/attach.hpp"
#include "attach/rendezvous.hpp"
#include "attach/slots.hpp"
#include "driver/hsa/hip.hpp"

namespace lanemalloc::detail::hip {
namespace {

constexpr int no_device = -1;

// Ordinals that share a place only attach more often.
constinit thread_local std::array<attachment, 64> attachments{};

attachment& attachment_of(int ordinal) { return attachments[ordinal % attachments.size()]; }

int current_ordinal() {
  int ordinal = 0;
  return hipGetDevice(&ordinal) == hipSuccess ? ordinal : no_device;
}

// The handles up to 2 stand for the current device's default streams, and not every version of
// hipGetStreamDeviceId knows them.
int ordinal_of(hipStream_t stream) {
  return reinterpret_cast<std::uintptr_t>(stream) <= 2 ? current_ordinal()
                                                       : hipGetStreamDeviceId(stream);
}

// Makes a device current, and hides the calls in its scope from the program: they are exempt from
// the rules of any stream capture, and leave no error unless one was already there.
class device_visit {
 public:
  explicit device_visit(int ordinal) : has_moved_(ordinal != before_) {
    relaxed_ = hipThreadExchangeStreamCaptureMode(&mode_) == hipSuccess;
    if (has_moved_) (void)hipSetDevice(ordinal);
  }
  device_visit(const device_visit&) = delete;
  device_visit& operator=(const device_visit&) = delete;
  ~device_visit() {
    if (has_moved_) (void)hipSetDevice(before_);
    if (relaxed_) (void)hipThreadExchangeStreamCaptureMode(&mode_);
    if (!had_error_) (void)hipGetLastError();
  }

 private:
  bool had_error_ = hipPeekAtLastError() != hipSuccess;
  int before_ = current_ordinal();
  bool has_moved_;
  bool relaxed_ = false;
  hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
};

// A HIP device has one context, which lasts as long as the process.
device_context context_of(int ordinal) {
  return {.device = hsa::device_of_hip(ordinal), .id = static_cast<std::uint64_t>(ordinal)};
}

// Returns the heap, or null with `why` set. Throws if no heap can ever be made there.
heap* attach_device(heap_table& table, int ordinal, failure_text& why) {
  const device_visit visit(ordinal);
  const device_context context = context_of(ordinal);
  return attach(table, context, attachment_of(ordinal), why,
                [&](void* handle) { return fill_reachable_slots(context, handle); });
}

}  // namespace

void attach_before_launch(hipStream_t stream) noexcept {
  heap_table* const table = join_process();
  const int ordinal = ordinal_of(stream);
  // The launch reports a missing device, and the table its own failures.
  if (table == nullptr || ordinal < 0) return;
  if (attachment_of(ordinal).holds(*table, ordinal)) return;
  try {
    failure_text ignored;
    attach_device(*table, ordinal, ignored);
  } catch (const std::exception& failure) {
    attachment_of(ordinal) = {static_cast<std::uint64_t>(ordinal), table->epoch()};
    static constinit std::atomic<bool> has_reported{false};
    // Relaxed: the flag carries no data.
    if (has_reported.exchange(true, std::memory_order_relaxed)) return;
    std::fprintf(stderr,
                 "%s\nlanemalloc: HIP device %d has no heap, so malloc returns NULL there\n",
                 failure.what(), ordinal);
  }
}

void detach_before_reset() noexcept {
  heap_table* const table = join_process();
  const int ordinal = current_ordinal();
  if (table == nullptr || ordinal < 0) return;
  try {
    const device_context context = context_of(ordinal);
    // A kernel that is still queued needs the heap, and so does a slot that could not be emptied.
    (void)hipDeviceSynchronize();
    if (fill_reachable_slots(context, nullptr)) table->forget(context.device);
    table->advance_epoch();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): then it never had a heap
  }
}

}  // namespace lanemalloc::detail::hip

lanemalloc::heap& lanemalloc::device_heap(int device) {
  detail::heap_table& table = detail::join_process_or_throw();
  const int ordinal = device == default_device ? detail::hip::current_ordinal() : device;
  if (device == default_device && ordinal < 0) throw error("lanemalloc: HIP has no device");
  detail::failure_text why{};
  heap* const found = detail::hip::attach_device(table, ordinal, why);
  if (found == nullptr) throw error(why.data());
  return *found;
}
