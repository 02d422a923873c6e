// The host's side, and failures. A letter on standard input chooses the scene.
!list = memref<?xi32>
!global_list = memref<?xi32, #gpu.address_space<global>>

func.func private @getchar() -> i32
func.func private @printMemrefI32(memref<*xi32>)
func.func private @printMemrefInd(memref<*xindex>) attributes {llvm.emit_c_interface}

// Every thread of 4 blocks allocates, and would store through the result.
func.func private @ask(%rows: index, %columns: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %matrix = memref.alloc(%rows, %columns) : memref<?x?xindex> loc("model.py":7:3)
    memref.store %tx, %matrix[%c0, %c0] : memref<?x?xindex>
    gpu.terminator
  }
  return
}

// Only thread 5 allocates, and nothing waits for the kernel.
func.func private @ask_and_leave(%size: index) {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %c8 = arith.constant 8 : index
  %start = gpu.wait async
  %end = gpu.launch async [%start] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                                   threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %is_chosen = arith.cmpi eq, %tx, %c5 : index
    scf.if %is_chosen {
      %list = memref.alloca(%size) : memref<?xindex>  // the failing alloca
      memref.store %tx, %list[%tx] : memref<?xindex>
    }
    gpu.terminator
  }
  return
}

// The host copies from a block that a kernel has allocated, and frees it.
func.func private @transfers() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %seven = arith.constant 7 : i32
  %sevens = gpu.alloc (%c4) : !global_list
  gpu.memset %sevens, %seven : !global_list, i32
  %handed = gpu.alloc host_shared () : memref<!list>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %list = memref.alloc(%c4) : !list
    memref.copy %sevens, %list : !global_list to !list
    %nine = arith.constant 9 : i32
    memref.store %nine, %list[%c1] : !list
    memref.store %list, %handed[] : memref<!list>
    gpu.terminator
  }
  %list = memref.load %handed[] : memref<!list>
  %here = memref.alloc(%c4) : !list
  gpu.memcpy %here, %list : !list, !list
  gpu.dealloc %list : !list
  gpu.dealloc %sevens : !global_list

  %odd = memref.subview %here[1] [2] [2] : !list to memref<2xi32, strided<[2], offset: 1>>
  %pair = memref.alloca() : memref<2xi32>
  memref.copy %odd, %pair : memref<2xi32, strided<[2], offset: 1>> to memref<2xi32>
  %unranked = memref.cast %pair : memref<2xi32> to memref<*xi32>
  call @printMemrefI32(%unranked) : (memref<*xi32>) -> ()
  return
}

// A kernel adds the halves that one stream has set to the host's own memory, after an event.
func.func private @streams(%blocks: index, %threads: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = arith.constant -1.5 : f16
  %sums = memref.alloc() : memref<2xf16>
  linalg.fill ins(%half : f16) outs(%sums : memref<2xf16>)
  %unranked = memref.cast %sums : memref<2xf16> to memref<*xf16>
  gpu.host_register %unranked : memref<*xf16>
  %start = gpu.wait async
  %halves, %made = gpu.alloc async [%start] () : memref<2xf16>
  %set = gpu.memset async [%made] %halves, %half : memref<2xf16>, f16
  %other = gpu.wait async [%set]
  %added = gpu.launch async [%other] blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
                                     threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %first = memref.load %sums[%tx] : memref<2xf16>
    %second = memref.load %halves[%tx] : memref<2xf16>
    %sum = arith.addf %first, %second : f16
    memref.store %sum, %sums[%tx] : memref<2xf16>
    gpu.terminator
  }
  gpu.wait [%added]
  gpu.host_unregister %unranked : memref<*xf16>
  %both = vector.load %sums[%c0] : memref<2xf16>, vector<2xf16>
  vector.print %both : vector<2xf16>
  return
}

// 1 + 2 + ... + n, with each term in a block that is held across the call.
func.func private @triangle(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %is_last = arith.cmpi eq, %n, %c0 : index
  %sum = scf.if %is_last -> index {
    scf.yield %c0 : index
  } else {
    %term = memref.alloc() : memref<index>
    memref.store %n, %term[] : memref<index>
    %less = arith.subi %n, %c1 : index
    %rest = func.call @triangle(%less) : (index) -> index
    %own = memref.load %term[] : memref<index>
    memref.dealloc %term : memref<index>
    %all = arith.addi %rest, %own : index
    scf.yield %all : index
  }
  return %sum : index
}

func.func private @recursion() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %depth = arith.constant 50 : index
  %sums = gpu.alloc host_shared () : memref<2xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %n = arith.addi %depth, %tx : index
    %sum = func.call @triangle(%n) : (index) -> index
    memref.store %sum, %sums[%tx] : memref<2xindex>
    gpu.terminator
  }
  %unranked = memref.cast %sums : memref<2xindex> to memref<*xindex>
  call @printMemrefInd(%unranked) : (memref<*xindex>) -> ()
  return
}

func.func private @stray_store() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %list = memref.alloc(%c1) : memref<?xindex>
    %far = arith.constant 0x100000000000 : index
    memref.store %far, %list[%far] : memref<?xindex>
    gpu.terminator
  }
  return
}

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %minus_one = arith.constant -1 : index
  %mebi = arith.constant 1048576 : index
  %huge = arith.constant 0x10000000000 : index
  %letter = call @getchar() : () -> i32
  %scene = arith.index_cast %letter : i32 to index
  scf.index_switch %scene
  case 97 {  // a: 8 MiB a thread
    vector.print str "asking\n"
    func.call @ask(%mebi, %c1) : (index, index) -> ()
    scf.yield
  }
  case 98 {  // b: a product that would wrap to zero
    func.call @ask(%huge, %huge) : (index, index) -> ()
    scf.yield
  }
  case 99 {  // c
    func.call @ask(%c1, %minus_one) : (index, index) -> ()
    scf.yield
  }
  case 100 {  // d
    func.call @ask_and_leave(%huge) : (index) -> ()
    scf.yield
  }
  case 101 {  // e
    func.call @transfers() : () -> ()
    scf.yield
  }
  case 102 {  // f: a grid, an empty one, and one that cannot be
    func.call @streams(%c1, %c2) : (index, index) -> ()
    func.call @streams(%c0, %c2) : (index, index) -> ()
    func.call @streams(%c1, %mebi) : (index, index) -> ()
    scf.yield
  }
  case 103 {  // g
    func.call @stray_store() : () -> ()
    scf.yield
  }
  case 104 {  // h
    func.call @recursion() : () -> ()
    scf.yield
  }
  default {
    %is_known = arith.cmpi eq, %scene, %minus_one : index
    cf.assert %is_known, "no such scene"
  }
  %status = arith.constant 3 : i32
  return %status : i32
}
