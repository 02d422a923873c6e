#include "driver/cuda/primary_context.hpp"

namespace lanemalloc::detail {

primary_context::primary_context(int device)
    : cu_(cuda::open_library().functions), device_(device) {
  cuda::context context = nullptr;
  // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): an initialised driver has been loaded
  cuda::check(cu_.primary_context_retain(&context, device), "cuDevicePrimaryCtxRetain");
  try {
    cuda::check(cu_.context_get_id(context, &id_), "cuCtxGetId");
    cuda::check(cu_.context_push(context), "cuCtxPushCurrent");
  } catch (...) {
    cu_.primary_context_release(device);
    throw;
  }
}

primary_context::~primary_context() {
  cuda::context popped = nullptr;
  cu_.context_pop(&popped);
  cu_.primary_context_release(device_);
}

void primary_context::keep_alive() const {
  cuda::context context = nullptr;
  cuda::check(cu_.primary_context_retain(&context, device_), "cuDevicePrimaryCtxRetain");
}

}  // namespace lanemalloc::detail
