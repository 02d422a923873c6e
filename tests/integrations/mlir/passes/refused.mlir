// What cannot be lowered is reported at its op.
#workgroup = #gpu.address_space<workgroup>
#halved = affine_map<(i) -> (i floordiv 2)>

gpu.module @kernels {
  gpu.func @allocations(%n: index, %shared: memref<4xf32, #workgroup>) kernel {
    // expected-error @below {{declare workgroup memory in the kernel's workgroup(...) list}}
    %0 = memref.alloc() : memref<4xf32, #workgroup>
    // expected-error @below {{declare workgroup memory}}
    %1 = memref.alloca(%n) : memref<?xf32, 3>
    // expected-error @below {{declare workgroup memory}}
    %2 = memref.realloc %shared : memref<4xf32, #workgroup> to memref<8xf32, #workgroup>
    // expected-error @below {{no heap is in that memory space}}
    memref.dealloc %shared : memref<4xf32, #workgroup>
    // expected-error @below {{the memory space is not global or private}}
    %3 = memref.alloc() : memref<4xf32, "elsewhere">
    // expected-error @below {{the memory space is not global or private}}
    %4 = gpu.alloc () : memref<4xf32, -1>
    // expected-error @below {{it has a layout}}
    %5 = memref.alloc() : memref<4xf32, strided<[2]>>
    // expected-error @below {{the size of an element is not known}}
    %6 = memref.alloc(%n) : memref<?xvector<[4]xf32>>
    // expected-error @below {{the alignment is not a power of two}}
    %7 = gpu.alloc () {alignment = 24} : memref<4xf32>
    // expected-error @below {{a kernel cannot allocate host_shared memory}}
    %8 = gpu.alloc host_shared () : memref<4xf32>
    gpu.return
  }

  func.func @copies(%unranked: memref<*xf32>, %odd: memref<4xf32, #halved>, %plain: memref<4xf32>) {
    // expected-error @below {{without knowing the rank}}
    memref.copy %unranked, %unranked : memref<*xf32> to memref<*xf32>
    // expected-error @below {{its layout is not strided}}
    memref.copy %odd, %plain : memref<4xf32, #halved> to memref<4xf32>
    return
  }

  // expected-error @below {{cannot return an unranked memref}}
  func.func @unranked(%block: memref<*xf32>) -> memref<*xf32> {
    return %block : memref<*xf32>
  }

  func.func @token() -> !gpu.async.token {
    // expected-error @below {{only gpu.alloc, gpu.dealloc and gpu.wait can take this token}}
    %token = gpu.wait async
    return %token : !gpu.async.token
  }

  // expected-error @below {{workgroup and private lists take static sizes}}
  gpu.func @unsized() private(%own: memref<?xf32, #gpu.address_space<private>>) kernel {
    gpu.return
  }
}

func.func @not_outlined(%n: index) {
  // expected-error @below {{run gpu-kernel-outlining before}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    gpu.terminator
  }
  return
}
