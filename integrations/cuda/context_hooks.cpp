// The calls that set a context's limits, and that reset it.

#include "attach/rendezvous.hpp"
#include "cuda/hook.hpp"
#include "cuda/stack_limit.hpp"
#include "cuda/stand_aside.hpp"
#include "driver/cuda/context.hpp"

namespace lanemalloc::detail {
namespace {

bool is_nominal(CUlimit limit) {
  return limit == CU_LIMIT_MALLOC_HEAP_SIZE && relinks_every_load.load(std::memory_order_relaxed);
}

constexpr auto setting_limit = [](auto original, CUlimit limit, size_t value) {
  const auto current = current_cuda_context();
  if (current && limit == CU_LIMIT_STACK_SIZE) return set_stack_limit(*current, value);
  if (!current || !is_nominal(limit)) return making_room(original, limit, value);
  // Modules that stay on CUDA's heap still need the size, so the driver is told. It takes no memory
  // until one of them runs, and its refusal does not matter to the others.
  const CUresult status = original(
      limit, has_stood_aside.load(std::memory_order_relaxed) ? size_of_cudas_heap(value) : value);
  return join_process()->set_nominal_size(current->device, value) ? CUDA_SUCCESS : status;
};

constexpr auto getting_limit = [](auto original, size_t* value, CUlimit limit) {
  const CUresult status = original(value, limit);
  const auto current = current_cuda_context();
  if (status != CUDA_SUCCESS || !current) return status;
  if (limit == CU_LIMIT_STACK_SIZE) return get_stack_limit(*current, *value);
  if (is_nominal(limit)) *value = join_process()->nominal_size(current->device).value_or(*value);
  return status;
};

// A launch would notice the reset too, by the context's id, but too late for the heap's reports.
constexpr auto resetting = [](auto original, CUdevice device) {
  join_process()->make_final_reports(device);
  const CUresult status = original(device);
  if (status == CUDA_SUCCESS) join_process()->forget(device);
  return status;
};

}  // namespace

std::vector<hook> context_hooks() {
  return {
      LANEMALLOC_HOOK(cuCtxSetLimit, setting_limit),
      LANEMALLOC_HOOK(cuCtxGetLimit, getting_limit),
      hook_for<CUresult(CUdevice), decltype(resetting), 0>::named("cuDevicePrimaryCtxReset", 7000),
      LANEMALLOC_HOOK(cuDevicePrimaryCtxReset_v2, resetting),
  };
}

}  // namespace lanemalloc::detail
