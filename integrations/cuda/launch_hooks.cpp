// The calls after which a kernel may run.

#include "cuda/attachments.hpp"
#include "cuda/hook.hpp"
#include "cuda/notices.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

void explain_refusal(CUfunction launched, unsigned threads) {
  CUfunction function = function_of(launched);
  int most_threads = 0;
  int registers = 0;
  const auto get = LANEMALLOC_DRIVER(cuFuncGetAttribute);
  if (get(&most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function) != CUDA_SUCCESS ||
      get(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function) != CUDA_SUCCESS ||
      std::cmp_less_equal(threads, most_threads)) {
    return;
  }
  const char* name = "a kernel";
  cuda::call_by_name("cuFuncGetName", &name, function);  // from CUDA 12.3 on
  note_too_many_registers(name, registers, threads);
}

template <class Call>
CUresult launch(CUstream stream, CUfunction kernel, unsigned threads, Call call) {
  attach_before_launch(stream, kernel);
  const CUresult status = making_room(call);
  if (status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES && has_inline_allocator()) {
    explain_refusal(kernel, threads);
  }
  return status;
}

constexpr auto launching_grid = [](auto original, CUfunction kernel, unsigned grid_x,
                                   unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                                   unsigned z, unsigned shared, CUstream stream, auto... rest) {
  return launch(stream, kernel, x * y * z, [&] {
    return original(kernel, grid_x, grid_y, grid_z, x, y, z, shared, stream, rest...);
  });
};

constexpr auto launching_configured = [](auto original, const CUlaunchConfig* how,
                                         CUfunction kernel, auto... rest) {
  if (how == nullptr) return original(how, kernel, rest...);
  return launch(how->hStream, kernel, how->blockDimX * how->blockDimY * how->blockDimZ,
                [&] { return original(how, kernel, rest...); });
};

constexpr auto launching_on_devices = [](auto original, CUDA_LAUNCH_PARAMS* launches,
                                         unsigned count, unsigned flags) {
  for (unsigned index = 0; launches != nullptr && index < count; ++index) {
    attach_before_launch(launches[index].hStream, launches[index].function);
  }
  return making_room(original, launches, count, flags);
};

constexpr auto launching_graph = [](auto original, CUgraphExec graph, CUstream stream) {
  has_seen_graph.store(true, std::memory_order_relaxed);
  attach_before_launch(stream);
  return making_room(original, graph, stream);
};

// A node runs in the context that it names or that is current now, wherever its graph is launched.
constexpr auto adding_kernel = [](auto original, CUgraphNode* node, CUgraph graph,
                                  const CUgraphNode* after, size_t count,
                                  const CUDA_KERNEL_NODE_PARAMS* how) {
  attach_in_context(how != nullptr && how->func == nullptr ? how->ctx : nullptr);
  return making_room(original, node, graph, after, count, how);
};

// So it is with a node of any kind, and a graph takes its kernels' stacks as it is instantiated.
constexpr auto preparing = [](auto original, auto... arguments) {
  attach_in_context(nullptr);
  return making_room(original, arguments...);
};

// cuda.h marks it as deprecated.
using launch_on_devices = CUresult(CUDA_LAUNCH_PARAMS*, unsigned, unsigned);
// cuda.h has these only from 12.2 and 12.3 on.
using add_node = CUresult(void*, void*, const void*, size_t, void*);
using add_node_v2 = CUresult(void*, void*, const void*, const void*, size_t, void*);

}  // namespace

std::vector<hook> launch_hooks() {
  return {
      LANEMALLOC_STREAM_HOOKS(cuLaunchKernel, launching_grid),
      LANEMALLOC_STREAM_HOOKS(cuLaunchCooperativeKernel, launching_grid),
      LANEMALLOC_STREAM_HOOKS(cuLaunchKernelEx, launching_configured),
      hook_for<launch_on_devices, decltype(launching_on_devices), 0>::named(
          "cuLaunchCooperativeKernelMultiDevice"),
      LANEMALLOC_STREAM_HOOKS(cuGraphLaunch, launching_graph),
      LANEMALLOC_STREAM_HOOKS(cuGraphUpload, launching_graph),
      LANEMALLOC_HOOK(cuGraphAddKernelNode_v2, adding_kernel),
      hook_for<add_node, decltype(preparing), 0>::named("cuGraphAddNode", 12020),
      hook_for<add_node_v2, decltype(preparing), 0>::named("cuGraphAddNode_v2", 12030),
      LANEMALLOC_HOOK(cuGraphInstantiateWithFlags, preparing),
      LANEMALLOC_STREAM_HOOKS(cuGraphInstantiateWithParams, preparing),
  };
}

}  // namespace lanemalloc::detail
