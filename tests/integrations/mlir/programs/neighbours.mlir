// For a pipeline of one's own. Threads pass their blocks to each other through workgroup memory,
// and a second module frees one that the first has allocated.
!list = memref<?xindex>
!slots = memref<256x!list, #gpu.address_space<workgroup>>

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c255 = arith.constant 255 : index
  %c256 = arith.constant 256 : index
  %kept = gpu.alloc host_shared () : memref<!list>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c256, %sy = %c1, %sz = %c1)
             workgroup(%slots : !slots) {
    %own = memref.alloc(%c256) : !list
    memref.store %tx, %own[%tx] : !list
    memref.store %own, %slots[%tx] : !slots
    gpu.barrier
    %other = arith.subi %c255, %tx : index
    %theirs = memref.load %slots[%other] : !slots
    %mark = memref.load %theirs[%other] : !list
    %is_right = arith.cmpi eq, %mark, %other : index
    cf.assert %is_right, "a neighbour's block is damaged"
    %is_first = arith.cmpi eq, %tx, %c0 : index
    scf.if %is_first {
      memref.store %theirs, %kept[] : memref<!list>
    } else {
      memref.dealloc %theirs : !list
    }
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %list = memref.load %kept[] : memref<!list>
    %mark = memref.load %list[%c255] : !list
    gpu.printf "the mark is %lld\n", %mark : index
    memref.dealloc %list : !list
    gpu.terminator
  }
  %status = arith.constant 0 : i32
  return %status : i32
}
