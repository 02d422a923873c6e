// The calls that concern CUDA's own heap.

#include "attach/rendezvous.hpp"
#include "driver/cuda/context.hpp"
#include "preload/driver_room.hpp"
#include "preload/hooks.hpp"
#include "relink/driver_call.hpp"

namespace detail = lanemalloc::detail;

namespace {

// A launch would notice the reset too, by the context's id, but too late for the heap's reports.
template <class Reset>
CUresult reset_by(Reset reset, CUdevice device) {
  detail::heap_table* table = detail::join_process();
  if (table != nullptr) table->make_final_reports(device);
  const CUresult status = reset(device);
  if (status == CUDA_SUCCESS && table != nullptr) table->forget(device);
  return status;
}

}  // namespace

extern "C" {

// Modules that stay on CUDA's heap still need the size, so the driver is told. It takes no memory
// until one of them runs, and its refusal does not matter to the others.
CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  const CUresult status = (limit == CU_LIMIT_MALLOC_HEAP_SIZE)
                              ? LANEMALLOC_DRIVER(cuCtxSetLimit)(limit, value)
                              : LANEMALLOC_WITH_ROOM(cuCtxSetLimit)(limit, value);
  const auto current = detail::current_cuda_context();
  if (limit != CU_LIMIT_MALLOC_HEAP_SIZE || !current) return status;
  detail::heap_table* table = detail::join_process();
  const bool is_kept = table != nullptr && table->set_nominal_size(current->device, value);
  return is_kept ? CUDA_SUCCESS : status;
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  const CUresult status = LANEMALLOC_DRIVER(cuCtxGetLimit)(value, limit);
  const auto current = detail::current_cuda_context();
  if (status != CUDA_SUCCESS || limit != CU_LIMIT_MALLOC_HEAP_SIZE || !current) return status;
  if (detail::heap_table* table = detail::join_process()) {
    *value = table->nominal_size(current->device).value_or(*value);
  }
  return status;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return reset_by(LANEMALLOC_DRIVER(cuDevicePrimaryCtxReset), device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return reset_by(LANEMALLOC_DRIVER(cuDevicePrimaryCtxReset_v2), device);
}

}  // extern "C"
