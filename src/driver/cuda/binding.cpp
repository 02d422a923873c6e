#include "driver/cuda/binding.hpp"

#include <lanemalloc/heap.hpp>

#include "driver/cuda/context.hpp"

namespace lanemalloc::detail::cuda {

binding::binding(const api& cu, int device) : cu_(&cu), device_(device) {
  if (const auto current = current_cuda_context(); current && current->device == device) {
    check(cu.context_get_current(&context_), "cuCtxGetCurrent");
    id_ = current->id;
    return;
  }
  check(cu.primary_context_retain(&context_, device), "cuDevicePrimaryCtxRetain");
  const result identified = cu.context_get_id(context_, &id_);
  if (identified != success) cu.primary_context_release(device);
  check(identified, "cuCtxGetId");
  retained_ = true;
}

// A reset does not drop the reference, so this is owed even to a context that is gone.
binding::~binding() {
  if (retained_) cu_->primary_context_release(device_);
}

binding::scope::scope(const binding& bound) noexcept : cu_(bound.cu_) {
  // After a reset the same handle names a new context, which only the id tells apart.
  unsigned long long id = 0;
  entered_ = cu_->context_get_id(bound.context_, &id) == success && id == bound.id_ &&
             cu_->context_push(bound.context_) == success;
  relaxed_ = entered_ && cu_->exchange_capture_mode(&outer_capture_mode_) == success;
}

binding::scope::~scope() {
  if (relaxed_) cu_->exchange_capture_mode(&outer_capture_mode_);
  context popped = nullptr;
  if (entered_) cu_->context_pop(&popped);
}

void binding::scope::require() const {
  if (entered_) return;
  throw error("lanemalloc: the heap's CUDA context has been reset or destroyed; make a new heap");
}

}  // namespace lanemalloc::detail::cuda
