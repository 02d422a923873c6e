# The CUDA runtime functions that launch_wrappers.cpp and device_wrappers.cpp wrap. The CMake target
# and `lanemalloc flags` both make their linker options from this list.
set(lanemalloc_wrapped_functions
  cudaLaunchKernel cudaLaunchKernel_ptsz
  __cudaLaunchKernel __cudaLaunchKernel_ptsz
  cudaLaunchCooperativeKernel cudaLaunchCooperativeKernel_ptsz
  cudaLaunchKernelExC cudaLaunchKernelExC_ptsz
  cudaGraphLaunch cudaGraphLaunch_ptsz
  cudaGraphAddKernelNode cudaGetFuncBySymbol cudaGetKernel
  cudaDeviceReset cudaDeviceSetLimit cudaDeviceGetLimit)
