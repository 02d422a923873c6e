// The calls that wait for kernels, and those that begin and end a stream capture.

#include "cuda/hook.hpp"

namespace lanemalloc::detail {
namespace {

// It carries no data.
constinit std::atomic<int> captures{0};

constexpr auto waiting = [](auto original, auto... arguments) {
  const CUresult status = original(arguments...);
  const auto follow = after_wait.load(std::memory_order_relaxed);
  if (follow != nullptr && status != CUDA_ERROR_NOT_READY) follow();
  return status;
};

constexpr auto beginning_capture = [](auto original, auto... arguments) {
  has_seen_graph.store(true, std::memory_order_relaxed);
  captures.fetch_add(1, std::memory_order_relaxed);
  const CUresult status = original(arguments...);
  if (status != CUDA_SUCCESS) captures.fetch_sub(1, std::memory_order_relaxed);
  return status;
};

constexpr auto ending_capture = [](auto original, CUstream stream, CUgraph* graph) {
  const CUresult status = original(stream, graph);
  const bool has_ended = status == CUDA_SUCCESS ||
                         status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                         status == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  // It may have begun before the hooks.
  int count = has_ended ? captures.load(std::memory_order_relaxed) : 0;
  while (count > 0 &&
         !captures.compare_exchange_weak(count, count - 1, std::memory_order_relaxed)) {
  }
  return status;
};

// cuda.h has these only from 12.3 and 13.0 on.
using begin_into_graph = CUresult(void*, void*, const void*, const void*, size_t, int);
using synchronize_given = CUresult(CUcontext);

}  // namespace

bool is_any_stream_capturing() noexcept { return captures.load(std::memory_order_relaxed) != 0; }

std::vector<hook> stream_hooks() {
  return {
      LANEMALLOC_HOOK(cuCtxSynchronize, waiting),
      hook_for<synchronize_given, decltype(waiting), 0>::named("cuCtxSynchronize_v2", 13000),
      LANEMALLOC_STREAM_HOOKS(cuStreamSynchronize, waiting),
      LANEMALLOC_STREAM_HOOKS(cuStreamQuery, waiting),
      LANEMALLOC_HOOK(cuEventSynchronize, waiting),
      LANEMALLOC_HOOK(cuEventQuery, waiting),
      LANEMALLOC_COPY_HOOKS(cuMemcpy, waiting),
      LANEMALLOC_COPY_HOOKS(cuMemcpyDtoH_v2, waiting),
      LANEMALLOC_STREAM_HOOKS(cuMemcpyAsync, waiting),
      LANEMALLOC_STREAM_HOOKS(cuMemcpyDtoHAsync_v2, waiting),
      LANEMALLOC_STREAM_HOOKS(cuStreamBeginCapture_v2, beginning_capture),
      hook_for<begin_into_graph, decltype(beginning_capture), 0>::named(
          "cuStreamBeginCaptureToGraph", 12030),
      hook_for<begin_into_graph, decltype(beginning_capture), 1>::named(
          "cuStreamBeginCaptureToGraph_ptsz", 12030),
      LANEMALLOC_STREAM_HOOKS(cuStreamEndCapture, ending_capture),
  };
}

}  // namespace lanemalloc::detail
