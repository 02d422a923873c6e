// HIP's calls after which a kernel may run, its plain copies and fills, its allocations and its
// reset. The linker's --wrap=NAME sends this binary's calls of NAME to __wrap_NAME. The list is in
// wrapped_functions.cmake.

#include <hip/hip_runtime_api.h>

#include "attach/make_room.hpp"
#include "hip/hip_attach.hpp"
#include "hip/hip_copies.hpp"

using lanemalloc::detail::hip::attach_before_launch;
using lanemalloc::detail::hip::copy_if_in_heap;
using lanemalloc::detail::hip::fill_if_in_heap;

namespace {

void attach_to_each(const hipLaunchParams* launches, int count) {
  for (int at = 0; launches != nullptr && at < count; ++at) {
    attach_before_launch(launches[at].stream);
  }
}

// A failure that is mended leaves nothing for hipGetLastError, unless an error was waiting there.
template <class Call>
hipError_t with_hip_room(Call call) {
  const bool had_error = hipPeekAtLastError() != hipSuccess;
  return lanemalloc::detail::with_room(hipErrorOutOfMemory, call, [had_error] {
    if (!had_error) (void)hipGetLastError();
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)

// The original is weak because not every version of HIP has it. Where it is missing, so are calls.
#define LANEMALLOC_WRAP_HIP(name, parameters, arguments, beforehand)                           \
  extern "C" __attribute__((weak, visibility("default"))) hipError_t __real_##name parameters; \
  extern "C" hipError_t __wrap_##name parameters {                                             \
    beforehand;                                                                                \
    return with_hip_room([&] { return __real_##name arguments; });                             \
  }

// Code built with -fgpu-default-stream=per-thread calls NAME_spt.
#define LANEMALLOC_WRAP_IN_STREAM(name, parameters, arguments)                   \
  LANEMALLOC_WRAP_HIP(name, parameters, arguments, attach_before_launch(stream)) \
  LANEMALLOC_WRAP_HIP(name##_spt, parameters, arguments, attach_before_launch(stream))

#define LANEMALLOC_WRAP_GRID(name, Size)                                                  \
  LANEMALLOC_WRAP_IN_STREAM(name,                                                         \
                            (const void* kernel, dim3 grid, dim3 block, void** arguments, \
                             Size shared_bytes, hipStream_t stream),                      \
                            (kernel, grid, block, arguments, shared_bytes, stream))

#define LANEMALLOC_WRAP_DEVICES(name)                                                \
  LANEMALLOC_WRAP_HIP(name, (hipLaunchParams * launches, int count, unsigned flags), \
                      (launches, count, flags), attach_to_each(launches, count))

// <<<>>> becomes the first of these.
LANEMALLOC_WRAP_GRID(hipLaunchKernel, size_t)
LANEMALLOC_WRAP_GRID(hipLaunchCooperativeKernel, unsigned)
LANEMALLOC_WRAP_IN_STREAM(hipGraphLaunch, (hipGraphExec_t graph, hipStream_t stream),
                          (graph, stream))
LANEMALLOC_WRAP_HIP(hipExtLaunchKernel,
                    (const void* kernel, dim3 grid, dim3 block, void** arguments,
                     size_t shared_bytes, hipStream_t stream, hipEvent_t start, hipEvent_t stop,
                     int flags),
                    (kernel, grid, block, arguments, shared_bytes, stream, start, stop, flags),
                    attach_before_launch(stream))
LANEMALLOC_WRAP_DEVICES(hipLaunchCooperativeKernelMultiDevice)
LANEMALLOC_WRAP_DEVICES(hipExtLaunchMultiKernelMultiDevice)

// These attach the current device. The stream of the first is in a type that older headers lack.
LANEMALLOC_WRAP_HIP(hipLaunchKernelExC, (const void* config, const void* kernel, void** arguments),
                    (config, kernel, arguments), attach_before_launch(nullptr))
LANEMALLOC_WRAP_HIP(hipLaunchByPtr, (const void* kernel), (kernel), attach_before_launch(nullptr))
LANEMALLOC_WRAP_HIP(hipGraphAddKernelNode,
                    (hipGraphNode_t * node, hipGraph_t graph, const hipGraphNode_t* dependencies,
                     size_t dependency_count, const hipKernelNodeParams* launch),
                    (node, graph, dependencies, dependency_count, launch),
                    attach_before_launch(nullptr))
// This hands a kernel to the module API, whose launches are not seen.
LANEMALLOC_WRAP_HIP(hipGetFuncBySymbol, (hipFunction_t * function, const void* kernel),
                    (function, kernel), attach_before_launch(nullptr))

#define LANEMALLOC_WRAP_TRANSFER(name, parameters, arguments, ours) \
  LANEMALLOC_WRAP_HIP(name, parameters, arguments, if (const auto status = ours) return *status)
// `usual` is what the null stream stands for.
#define LANEMALLOC_WRAP_COPY_IN_STREAM(name, usual)                                             \
  LANEMALLOC_WRAP_TRANSFER(                                                                     \
      name, (void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream), \
      (to, from, bytes, kind, stream),                                                          \
      copy_if_in_heap(to, from, bytes, stream != nullptr ? stream : usual))
#define LANEMALLOC_WRAP_TRANSFERS(suffix, usual)                                             \
  LANEMALLOC_WRAP_TRANSFER(hipMemcpy##suffix,                                                \
                           (void* to, const void* from, size_t bytes, hipMemcpyKind kind),   \
                           (to, from, bytes, kind), copy_if_in_heap(to, from, bytes, usual)) \
  LANEMALLOC_WRAP_COPY_IN_STREAM(hipMemcpyAsync##suffix, usual)                              \
  LANEMALLOC_WRAP_TRANSFER(hipMemset##suffix, (void* to, int value, size_t bytes),           \
                           (to, value, bytes), fill_if_in_heap(to, value, bytes, usual))     \
  LANEMALLOC_WRAP_TRANSFER(hipMemsetAsync##suffix,                                           \
                           (void* to, int value, size_t bytes, hipStream_t stream),          \
                           (to, value, bytes, stream),                                       \
                           fill_if_in_heap(to, value, bytes, stream != nullptr ? stream : usual))

LANEMALLOC_WRAP_TRANSFERS(, nullptr)
LANEMALLOC_WRAP_TRANSFERS(_spt, hipStreamPerThread)
LANEMALLOC_WRAP_COPY_IN_STREAM(hipMemcpyWithStream, nullptr)

LANEMALLOC_WRAP_HIP(hipMalloc, (void** memory, size_t bytes), (memory, bytes), )
LANEMALLOC_WRAP_HIP(hipMallocManaged, (void** memory, size_t bytes, unsigned flags),
                    (memory, bytes, flags), )
LANEMALLOC_WRAP_HIP(hipExtMallocWithFlags, (void** memory, size_t bytes, unsigned flags),
                    (memory, bytes, flags), )
LANEMALLOC_WRAP_HIP(hipMallocPitch, (void** memory, size_t* pitch, size_t width, size_t height),
                    (memory, pitch, width, height), )
LANEMALLOC_WRAP_HIP(hipMalloc3D, (hipPitchedPtr * memory, hipExtent extent), (memory, extent), )
LANEMALLOC_WRAP_HIP(hipMallocAsync, (void** memory, size_t bytes, hipStream_t stream),
                    (memory, bytes, stream), )

LANEMALLOC_WRAP_HIP(hipDeviceReset, (), (), lanemalloc::detail::hip::detach_before_reset())

// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
