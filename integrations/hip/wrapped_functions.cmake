# The functions that hip_wrappers.cpp wraps, for the CMake target and for `lanemalloc flags`.
set(lanemalloc_wrapped_hip_functions
  hipLaunchKernel hipLaunchKernel_spt
  hipLaunchCooperativeKernel hipLaunchCooperativeKernel_spt
  hipGraphLaunch hipGraphLaunch_spt
  hipExtLaunchKernel hipLaunchKernelExC hipLaunchByPtr
  hipLaunchCooperativeKernelMultiDevice hipExtLaunchMultiKernelMultiDevice
  hipGraphAddKernelNode hipGetFuncBySymbol
  hipMemcpy hipMemcpy_spt hipMemcpyAsync hipMemcpyAsync_spt hipMemcpyWithStream
  hipMemset hipMemset_spt hipMemsetAsync hipMemsetAsync_spt
  hipMalloc hipMallocManaged hipMallocPitch hipMalloc3D hipMallocAsync hipExtMallocWithFlags
  hipDeviceReset)
