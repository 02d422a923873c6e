; Kernels that are loaded and dispatched, but never run: what counts is how they are described.
target triple = "amdgcn-amd-amdhsa"

@counter = protected addrspace(1) global i64 42
@fixed_share = internal addrspace(3) global [1000 x i8] poison, align 16
@dynamic_share = external addrspace(3) global [0 x i8], align 16

; Parameters with padding between them, hidden ones, and both kinds of shared memory.
define protected amdgpu_kernel void @mixed(i8 %small, double %wide,
    ptr addrspace(4) byref([3 x i16]) align 2 %record, ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  store volatile ptr addrspace(4) %hidden, ptr addrspace(1) %out
  store volatile i8 %small, ptr addrspace(3) @fixed_share
  store volatile i8 %small, ptr addrspace(3) @dynamic_share
  ret void
}

define protected amdgpu_kernel void @numbered(i32 %number) "amdgpu-flat-work-group-size"="1,64" {
  %frame = alloca [100 x i32], addrspace(5)
  %place = getelementptr i32, ptr addrspace(5) %frame, i32 %number
  store volatile i32 %number, ptr addrspace(5) %place
  ret void
}

; The compiler cannot bound its stack.
define protected amdgpu_kernel void @indirect(ptr %callee) {
  call void %callee()
  ret void
}

define protected amdgpu_kernel void @large(ptr addrspace(4) byref([9000 x i8]) %record) {
  ret void
}
