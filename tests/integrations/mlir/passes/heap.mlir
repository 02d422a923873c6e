// What goes to the heap, in the LLVM dialect of both targets.
#global = #gpu.address_space<global>
#private = #gpu.address_space<private>

gpu.module @kernels {
  // CHECK-DAG: llvm.mlir.global internal constant @[[SITE:.*]]("model.py:7:3\00") {addr_space = 1
  func.func private @keep(memref<?xf32>)

  // CHECK-LABEL: llvm.func @dynamic
  // CHECK-DAG:   %[[ROW:.*]] = llvm.mlir.constant(12 :
  // CHECK-DAG:   %[[PLACE:.*]] = llvm.mlir.addressof @[[SITE]]
  // CHECK:       llvm.mul {{.*}}%[[ROW]]
  // CHECK:       %[[BYTES:.*]] = llvm.select
  // CHECK:       %[[TEXT:.*]] = llvm.addrspacecast %[[PLACE]]
  // CHECK:       %[[BLOCK:.*]] = llvm.call @lanemalloc_mlir_allocate(%[[BYTES]], %[[TEXT]])
  // CHECK:       llvm.call @lanemalloc_mlir_free(%[[BLOCK]])
  gpu.func @dynamic(%n: index) kernel {
    %block = memref.alloc(%n) : memref<?x3xf32> loc("model.py":7:3)
    memref.dealloc %block : memref<?x3xf32>
    gpu.return
  }

  // CHECK-LABEL: llvm.func @aligned_global
  // CHECK-DAG:   %[[BYTES:.*]] = llvm.mlir.constant(32 : i64)
  // CHECK-DAG:   %[[ALIGNMENT:.*]] = llvm.mlir.constant(256 : i64)
  // CHECK:       %[[BLOCK:.*]] = llvm.call @lanemalloc_mlir_allocate_aligned(%[[BYTES]], %[[ALIGNMENT]],
  // CHECK:       llvm.addrspacecast %[[BLOCK]] : !llvm.ptr to !llvm.ptr<1>
  // CHECK:       llvm.store {{.*}} : f32, !llvm.ptr<1>
  // CHECK:       llvm.call @lanemalloc_mlir_free({{.*}}) : (!llvm.ptr) -> ()
  gpu.func @aligned_global(%i: index, %x: f32) kernel {
    %block = memref.alloc() {alignment = 256} : memref<8xf32, #global>
    memref.store %x, %block[%i] : memref<8xf32, #global>
    memref.dealloc %block : memref<8xf32, #global>
    gpu.return
  }

  // Two rows of 6 floats are padded to 8 each, and aligned as one of those.
  // CHECK-LABEL: llvm.func @vectors
  // CHECK-DAG:   %[[BYTES:.*]] = llvm.mlir.constant(640 : i64)
  // CHECK-DAG:   %[[ALIGNMENT:.*]] = llvm.mlir.constant(32 : i64)
  // CHECK:       llvm.call @lanemalloc_mlir_allocate_aligned(%[[BYTES]], %[[ALIGNMENT]],
  gpu.func @vectors() kernel {
    %block = gpu.alloc () : memref<10xvector<2x6xf32>, 1>
    gpu.return
  }

  // CHECK-LABEL: llvm.func @gpu_ops_and_realloc
  // CHECK:       %[[FIRST:.*]] = llvm.call @lanemalloc_mlir_allocate(
  // CHECK:       %[[SECOND:.*]] = llvm.call @lanemalloc_mlir_reallocate(%[[FIRST]],
  // CHECK:       %[[THIRD:.*]] = llvm.call @lanemalloc_mlir_reallocate_aligned(%[[SECOND]],
  // CHECK:       llvm.call @lanemalloc_mlir_free(%[[THIRD]])
  gpu.func @gpu_ops_and_realloc(%n: index) kernel {
    %first = gpu.alloc () : memref<2xf32>
    %second = memref.realloc %first(%n) : memref<2xf32> to memref<?xf32>
    %third = memref.realloc %second {alignment = 64} : memref<?xf32> to memref<9xf32>
    gpu.dealloc %third : memref<9xf32>
    gpu.return
  }

  // CHECK-LABEL: llvm.func @dynamic_private
  // CHECK:       %[[BLOCK:.*]] = llvm.call @lanemalloc_mlir_allocate(
  // CHECK-NOT:   ptr<5>
  // CHECK:       llvm.call @lanemalloc_mlir_free(%[[BLOCK]])
  gpu.func @dynamic_private(%n: index) kernel {
    %block = memref.alloc(%n) : memref<?xf32, #private>
    memref.dealloc %block : memref<?xf32, #private>
    gpu.return
  }

  // CHECK-LABEL: llvm.func @dynamic_alloca
  // NVVM:        %[[CHAIN:.*]] = llvm.alloca {{.*}} x i64 {{.*}} -> !llvm.ptr{{$}}
  // ROCDL:       %[[CHAIN:.*]] = llvm.alloca {{.*}} x i64 {{.*}} -> !llvm.ptr<5>
  // CHECK-NOT:   llvm.alloca
  // CHECK:       llvm.call @lanemalloc_mlir_push(
  // CHECK:       llvm.cond_br
  // CHECK:       llvm.call @lanemalloc_mlir_pop_all(
  // CHECK:       llvm.return
  // CHECK:       llvm.call @keep(
  // CHECK:       llvm.call @lanemalloc_mlir_pop_all(
  // CHECK:       llvm.return
  gpu.func @dynamic_alloca(%n: index, %leaves: i1) kernel {
    %block = memref.alloca(%n) : memref<?xf32>
    cf.cond_br %leaves, ^early, ^late
  ^early:
    gpu.return
  ^late:
    func.call @keep(%block) : (memref<?xf32>) -> ()
    gpu.return
  }

  // CHECK-LABEL: llvm.func @strided_copy
  // CHECK:       llvm.cond_br
  // CHECK:       %[[ELEMENT:.*]] = llvm.load {{.*}} : !llvm.ptr<1> -> f32
  // CHECK:       llvm.store %[[ELEMENT]]
  gpu.func @strided_copy(%from: memref<?x4xf32, strided<[?, 3], offset: ?>, #global>,
                         %to: memref<?x4xf32>) kernel {
    %unranked = memref.cast %to : memref<?x4xf32> to memref<*xf32>
    memref.copy %from, %unranked
        : memref<?x4xf32, strided<[?, 3], offset: ?>, #global> to memref<*xf32>
    gpu.return
  }
}
