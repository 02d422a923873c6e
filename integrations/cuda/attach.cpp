#include "attach.hpp"

#include <cuda_runtime_api.h>

#include <cstdio>

#include "attach/attach.hpp"
#include "attach/rendezvous.hpp"
#include "attach/slots.hpp"
#include "driver/cuda/context.hpp"

namespace lanemalloc::detail {
namespace {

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

std::optional<device_context> context_for_launch(failure_text& why) {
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

  return attach(*table, *current, last_attachment, why,
                [&](void* handle) { return fill_reachable_slots(*current, handle); });
}

void attach_before_launch() noexcept {
  const heap_table* table = join_process();
  if (table == nullptr) return;
  const auto current = current_cuda_context();
  if (current && last_attachment.holds(*table, current->id)) return;
  // The table reports its own failures, and the launch reports a missing context.
  failure_text ignored;
  attach(ignored);
}

}  // namespace lanemalloc::detail
