#include "attach.hpp"

#include <cuda_runtime_api.h>

#include <cstdio>

#include "attach/rendezvous.hpp"
#include "attach/slots.hpp"
#include "driver/cuda/context.hpp"

namespace lanemalloc::detail {
namespace {

struct attachment {
  std::uint64_t context_id = 0;
  std::uint64_t epoch = 0;  // real epochs start at 1
};

// It has no destructor: one would hold off dlclose, and would end before static destructors run.
constinit thread_local attachment last_attachment;

// Hides the runtime calls in its scope from the program: they are exempt from the rules of any
// stream capture, and they leave no error for cudaGetLastError unless one was already there.
class unobtrusive_scope {
 public:
  unobtrusive_scope() { relaxed_ = cudaThreadExchangeStreamCaptureMode(&mode_) == cudaSuccess; }
  unobtrusive_scope(const unobtrusive_scope&) = delete;
  unobtrusive_scope& operator=(const unobtrusive_scope&) = delete;
  ~unobtrusive_scope() {
    if (relaxed_) cudaThreadExchangeStreamCaptureMode(&mode_);
    if (!had_error_) cudaGetLastError();
  }

 private:
  bool had_error_ = cudaPeekAtLastError() != cudaSuccess;
  bool relaxed_ = false;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

std::optional<cuda_context> context_for_launch(failure_text& why) {
  if (const auto current = current_cuda_context()) return current;
  // Freeing null does nothing but choose a device and make its context, as a launch would.
  const cudaError_t status = cudaFree(nullptr);
  const auto current = current_cuda_context();
  if (!current) {
    std::snprintf(why.data(), why.size(), "lanemalloc: there is no CUDA context: %s",
                  cudaGetErrorString(status));
  }
  return current;
}

}  // namespace

heap* attach(failure_text& why) noexcept {
  heap_table* table = join_process();
  if (table == nullptr) {
    why = foreign_table;
    return nullptr;
  }
  const unobtrusive_scope scope;
  const auto current = context_for_launch(why);
  if (!current) return nullptr;

  // Read first, so that a slot that enlists during the filling brings the thread back here.
  const std::uint64_t epoch = table->epoch();
  const acquired_heap found = table->acquire(*current, why);
  // With no heap, the slots must still lose one that is gone.
  const bool filled = fill_reachable_slots(*current, found.handle);
  if (found.owner != nullptr && filled)
    last_attachment = {.context_id = current->id, .epoch = epoch};
  return found.owner;
}

void attach_before_launch() noexcept {
  const heap_table* table = join_process();
  if (table == nullptr) return;
  const auto current = current_cuda_context();
  if (current && current->id == last_attachment.context_id &&
      table->epoch() == last_attachment.epoch) {
    return;
  }
  // The table reports its own failures, and the launch reports a missing context.
  failure_text ignored;
  attach(ignored);
}

}  // namespace lanemalloc::detail
