// What goes to the stack and what may not, straight after the pass.
gpu.module @kernels {
  func.func private @keep(memref<4xf32>)

  // CHECK-LABEL: func @promoted_out_of_a_loop
  // CHECK-NEXT:  memref.alloca() {alignment = 64 : i64} : memref<4xf32, #gpu.address_space<private>>
  // CHECK:       scf.for
  // CHECK-NOT:   alloc
  // CHECK:       return
  func.func @promoted_out_of_a_loop(%n: index, %x: f32) {
    scf.for %i = %n to %n step %n {
      %block = memref.alloc() {alignment = 64} : memref<4xf32>
      %view = memref.cast %block : memref<4xf32> to memref<?xf32>
      memref.store %x, %view[%i] : memref<?xf32>
      memref.dealloc %view : memref<?xf32>
    }
    return
  }

  // CHECK-LABEL:   func @escapes
  // CHECK-NOT:     memref.alloca
  // CHECK-COUNT-5: llvm.call @lanemalloc_mlir_allocate(
  func.func @escapes(%out: memref<memref<4xf32>>, %i: index, %x: f32) -> memref<?xf32> {
    %passed = memref.alloc() : memref<4xf32>
    call @keep(%passed) : (memref<4xf32>) -> ()
    %stored = memref.alloc() : memref<4xf32>
    memref.store %stored, %out[] : memref<memref<4xf32>>
    %updated = memref.alloc() : memref<4xf32>
    %old = memref.atomic_rmw addf %x, %updated[%i] : (f32, memref<4xf32>) -> f32
    %seen = memref.alloc() : memref<4xf32>
    %address = memref.extract_aligned_pointer_as_index %seen : memref<4xf32> -> index
    %returned = memref.alloc() : memref<4xf32>
    %view = memref.cast %returned : memref<4xf32> to memref<?xf32>
    return %view : memref<?xf32>
  }

  // CHECK-LABEL: func @over_the_budget
  // CHECK-NEXT:  memref.alloca() {{.*}} memref<1000xi8,
  // CHECK-NOT:   memref.alloca
  // CHECK:       llvm.call @lanemalloc_mlir_allocate(
  // OPTIONS-LABEL: func @over_the_budget
  // OPTIONS-NOT:   memref.alloca
  // OPTIONS:       !llvm.struct<(ptr, ptr, i32, array<1 x i32>, array<1 x i32>)> to memref<1000xi8>
  func.func @over_the_budget() {
    %fits = memref.alloc() : memref<1000xi8>
    %does_not = memref.alloc() : memref<25xi8>
    return
  }

  // CHECK-LABEL: func @freed_each_turn
  // CHECK:       scf.for
  // CHECK:       llvm.call @lanemalloc_mlir_push(
  // CHECK:       llvm.call @lanemalloc_mlir_pop_all(
  // CHECK:       }
  // CHECK-NEXT:  return
  // OPTIONS-LABEL: func @freed_each_turn
  // OPTIONS:       scf.for
  // OPTIONS-NEXT:  memref.alloca(%{{.*}}) {{.*}} memref<?xf32, #gpu.address_space<private>>
  func.func @freed_each_turn(%n: index) {
    scf.for %i = %n to %n step %n {
      %block = memref.alloca(%i) : memref<?xf32>
    }
    return
  }

  // Each turn's is another, and one outlives the loop.
  // CHECK-LABEL: func @passed_on
  // CHECK:       llvm.call @lanemalloc_mlir_push(
  // CHECK-NOT:   pop_all
  // CHECK:       call @keep
  // CHECK:       llvm.call @lanemalloc_mlir_pop_all(
  func.func @passed_on(%n: index, %first: memref<4xf32>) {
    %last = scf.for %i = %n to %n step %n iter_args(%earlier = %first) -> memref<4xf32> {
      %block = memref.alloca() : memref<4xf32>
      scf.yield %block : memref<4xf32>
    }
    call @keep(%last) : (memref<4xf32>) -> ()
    return
  }

  // CHECK-LABEL: func @static_allocas() kernel
  // CHECK-DAG:   memref.alloca() {{.*}} memref<4xf32, #gpu.address_space<private>>
  // CHECK-DAG:   memref.alloca() {alignment = 32 : i64} : memref<9xf32, #gpu.address_space<private>>
  // CHECK-DAG:   arith.constant 400000 : i64
  // CHECK:       llvm.call @lanemalloc_mlir_push(
  gpu.func @static_allocas() private(%own: memref<9xf32, 5> {llvm.align = 32 : i64}) kernel {
    %small = memref.alloca() : memref<4xf32>
    func.call @keep(%small) : (memref<4xf32>) -> ()
    %large = memref.alloca() : memref<100000xf32>
    gpu.return
  }

  // CHECK-LABEL: func @full_frame
  // CHECK-DAG:   memref.alloca() {{.*}} memref<10000xi8,
  // CHECK-DAG:   arith.constant 10001 : i64
  // CHECK:       llvm.call @lanemalloc_mlir_push(
  func.func @full_frame() {
    %fits = memref.alloca() : memref<10000xi8>
    %does_not = memref.alloca() : memref<10001xi8>
    return
  }
}

gpu.module @with_recursion {
  // CHECK-LABEL: func @recursive
  // CHECK-NOT:   memref.alloca
  // CHECK:       llvm.call @lanemalloc_mlir_allocate(
  func.func @recursive() {
    %block = memref.alloc() : memref<4xf32>
    call @calls_back() : () -> ()
    return
  }
  func.func @calls_back() {
    call @recursive() : () -> ()
    return
  }

  // Its frame and the recursion's must fit into one small stack.
  // CHECK-LABEL: func @starts_recursion
  // CHECK-DAG:   memref.alloca() {{.*}} memref<4xf32,
  // CHECK-DAG:   arith.constant 9000 : i64
  // CHECK:       llvm.call @lanemalloc_mlir_push(
  func.func @starts_recursion() {
    %small = memref.alloca() : memref<4xf32>
    %large = memref.alloca() : memref<9000xi8>
    call @recursive() : () -> ()
    return
  }
}

// CHECK-LABEL: func @on_the_host
// CHECK-NEXT:  memref.alloc() : memref<4xf32>
func.func @on_the_host() {
  %block = memref.alloc() : memref<4xf32>
  return
}
