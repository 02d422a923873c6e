// The driver's functions that this library defines in its place. Each ends in the driver's own.
#pragma once

#include <cuda.h>

// From here on these names mean their first versions, as they do in the driver.
#undef cuGetProcAddress
#undef cuDevicePrimaryCtxReset

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags);
CUresult cuDevicePrimaryCtxReset(CUdevice device);

// What code that was built with --default-stream per-thread calls.
decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
decltype(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
decltype(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
decltype(cuGraphLaunch) cuGraphLaunch_ptsz;
decltype(cuMemAllocAsync) cuMemAllocAsync_ptsz;
decltype(cuMemAllocFromPoolAsync) cuMemAllocFromPoolAsync_ptsz;
decltype(cuGraphInstantiateWithParams) cuGraphInstantiateWithParams_ptsz;
decltype(cuGraphUpload) cuGraphUpload_ptsz;
}
// NOLINTEND(readability-identifier-naming)

// X(symbol, a version of CUDA in which the name without its suffix means this function)
#define LANEMALLOC_HOOKS(X)                   \
  X(cuGetProcAddress, 11030)                  \
  X(cuGetProcAddress_v2, 12000)               \
  X(cuModuleLoad, 12000)                      \
  X(cuModuleLoadData, 12000)                  \
  X(cuModuleLoadDataEx, 12000)                \
  X(cuModuleLoadFatBinary, 12000)             \
  X(cuModuleUnload, 12000)                    \
  X(cuLibraryLoadData, 12000)                 \
  X(cuLibraryLoadFromFile, 12000)             \
  X(cuLibraryUnload, 12000)                   \
  X(cuLinkCreate_v2, 12000)                   \
  X(cuLinkAddData_v2, 12000)                  \
  X(cuLinkAddFile_v2, 12000)                  \
  X(cuLinkComplete, 12000)                    \
  X(cuLinkDestroy, 12000)                     \
  X(cuLaunchKernel, 12000)                    \
  X(cuLaunchKernel_ptsz, 12000)               \
  X(cuLaunchKernelEx, 12000)                  \
  X(cuLaunchKernelEx_ptsz, 12000)             \
  X(cuLaunchCooperativeKernel, 12000)         \
  X(cuLaunchCooperativeKernel_ptsz, 12000)    \
  X(cuGraphLaunch, 12000)                     \
  X(cuGraphLaunch_ptsz, 12000)                \
  X(cuGraphAddKernelNode_v2, 12000)           \
  X(cuMemAlloc_v2, 12000)                     \
  X(cuMemAllocManaged, 12000)                 \
  X(cuMemAllocPitch_v2, 12000)                \
  X(cuMemAllocAsync, 12000)                   \
  X(cuMemAllocAsync_ptsz, 12000)              \
  X(cuMemAllocFromPoolAsync, 12000)           \
  X(cuMemAllocFromPoolAsync_ptsz, 12000)      \
  X(cuMemCreate, 12000)                       \
  X(cuArrayCreate_v2, 12000)                  \
  X(cuArray3DCreate_v2, 12000)                \
  X(cuMipmappedArrayCreate, 12000)            \
  X(cuGraphInstantiateWithFlags, 12000)       \
  X(cuGraphInstantiateWithParams, 12000)      \
  X(cuGraphInstantiateWithParams_ptsz, 12000) \
  X(cuGraphUpload, 12000)                     \
  X(cuGraphUpload_ptsz, 12000)                \
  X(cuCtxSetLimit, 12000)                     \
  X(cuCtxGetLimit, 12000)                     \
  X(cuDevicePrimaryCtxReset, 7000)            \
  X(cuDevicePrimaryCtxReset_v2, 12000)
