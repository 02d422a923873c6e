# The CUDA functions that the *_wrappers.cpp files wrap. The CMake target and `lanemalloc flags` both
# make their linker options from this list.
set(lanemalloc_wrapped_functions
  cudaLaunchKernel cudaLaunchKernel_ptsz
  __cudaLaunchKernel __cudaLaunchKernel_ptsz
  cudaLaunchCooperativeKernel cudaLaunchCooperativeKernel_ptsz
  cudaLaunchKernelExC cudaLaunchKernelExC_ptsz
  cudaGraphLaunch cudaGraphLaunch_ptsz
  cudaGraphAddKernelNode cudaGetFuncBySymbol cudaGetKernel
  cudaDeviceReset cudaDeviceSetLimit cudaDeviceGetLimit
  cudaMalloc cudaMallocManaged cudaMallocPitch cudaMalloc3D
  cudaMallocArray cudaMalloc3DArray cudaMallocMipmappedArray
  cudaMallocAsync cudaMallocAsync_ptsz cudaMallocFromPoolAsync cudaMallocFromPoolAsync_ptsz
  cudaGraphInstantiate cudaGraphInstantiateWithFlags
  cudaGraphInstantiateWithParams cudaGraphInstantiateWithParams_ptsz
  cudaGraphUpload cudaGraphUpload_ptsz
  cuMemAlloc_v2 cuMemAllocPitch_v2 cuMemAllocAsync cuMemAllocAsync_ptsz cuMemCreate)
