// Every way to allocate, in 1,024 threads that ask for different sizes. Each case counts the
// elements that came back as they were written, and the host prints each case's total.
//
// A thread's size is 1 + its number % 32, so the sizes add up to 16,896.
!list = memref<?xindex>
#global = #gpu.address_space<global>
#private = #gpu.address_space<private>

module attributes {gpu.container_module} {
gpu.module @kernels {
  func.func private @fill(%list: !list, %seed: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %size = memref.dim %list, %c0 : !list
    scf.for %i = %c0 to %size step %c1 {
      %value = arith.addi %seed, %i : index
      memref.store %value, %list[%i] : !list
    }
    return
  }

  func.func private @count(%list: !list, %seed: index) -> index {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %size = memref.dim %list, %c0 : !list
    %right = scf.for %i = %c0 to %size step %c1 iter_args(%so_far = %c0) -> index {
      %expected = arith.addi %seed, %i : index
      %found = memref.load %list[%i] : !list
      %is_right = arith.cmpi eq, %found, %expected : index
      %one = arith.index_castui %is_right : i1 to index
      %next = arith.addi %so_far, %one : index
      scf.yield %next : index
    }
    return %right : index
  }

  func.func private @use(%list: !list, %seed: index) -> index {
    call @fill(%list, %seed) : (!list, index) -> ()
    %right = call @count(%list, %seed) : (!list, index) -> index
    return %right : index
  }

  // Zero unless the list has that alignment.
  func.func private @if_aligned(%list: !list, %alignment: index, %right: index) -> index {
    %c0 = arith.constant 0 : index
    %address = memref.extract_aligned_pointer_as_index %list : !list -> index
    %rest = arith.remui %address, %alignment : index
    %is_aligned = arith.cmpi eq, %rest, %c0 : index
    %result = arith.select %is_aligned, %right, %c0 : index
    return %result : index
  }

  // PRINTS: 16896
  func.func private @dynamic(%size: index, %seed: index) -> index {
    %list = memref.alloc(%size) : !list
    %right = call @use(%list, %seed) : (!list, index) -> index
    %unranked = memref.cast %list : !list to memref<*xindex>
    memref.dealloc %unranked : memref<*xindex>
    return %right : index
  }

  // PRINTS: 307200
  func.func private @static_global(%size: index, %seed: index) -> index {
    %block = memref.alloc() {alignment = 4096} : memref<300xindex, #global>
    %generic = memref.memory_space_cast %block : memref<300xindex, #global> to memref<300xindex>
    %list = memref.cast %generic : memref<300xindex> to !list
    %right = call @use(%list, %seed) : (!list, index) -> index
    %alignment = arith.constant 4096 : index
    %result = call @if_aligned(%list, %alignment, %right) : (!list, index, index) -> index
    memref.dealloc %block : memref<300xindex, #global>
    return %result : index
  }

  // PRINTS: 16896
  func.func private @gpu_ops(%size: index, %seed: index) -> index {
    %start = gpu.wait async
    %list, %made = gpu.alloc async [%start] (%size) : !list
    %right = call @use(%list, %seed) : (!list, index) -> index
    %freed = gpu.dealloc async [%made] %list : !list
    gpu.wait [%freed]
    return %right : index
  }

  // It grows, moves to an alignment, and shrinks to what it was.
  // PRINTS: 16896
  func.func private @resized(%size: index, %seed: index) -> index {
    %first = memref.alloc(%size) : !list
    call @fill(%first, %seed) : (!list, index) -> ()
    %second = memref.realloc %first : !list to memref<500xindex>
    %third = memref.realloc %second(%size) {alignment = 512} : memref<500xindex> to !list
    %right = call @count(%third, %seed) : (!list, index) -> index
    %alignment = arith.constant 512 : index
    %result = call @if_aligned(%third, %alignment, %right) : (!list, index, index) -> index
    memref.dealloc %third : !list
    return %result : index
  }

  // Into a column of a matrix, the whole matrix into another, and out of that one's column.
  // PRINTS: 16896
  func.func private @copied(%size: index, %seed: index) -> index {
    %from = memref.alloca(%size) : !list
    %to = memref.alloca(%size) : !list
    %matrix = memref.alloca(%size) : memref<?x3xindex>
    %twin = memref.alloca(%size) : memref<?x3xindex, #global>
    call @fill(%from, %seed) : (!list, index) -> ()
    %column = memref.subview %matrix[0, 2] [%size, 1] [1, 1]
        : memref<?x3xindex> to memref<?xindex, strided<[3], offset: 2>>
    memref.copy %from, %column : !list to memref<?xindex, strided<[3], offset: 2>>
    memref.copy %matrix, %twin : memref<?x3xindex> to memref<?x3xindex, #global>
    %again = memref.subview %twin[0, 2] [%size, 1] [1, 1]
        : memref<?x3xindex, #global> to memref<?xindex, strided<[3], offset: 2>, #global>
    memref.copy %again, %to : memref<?xindex, strided<[3], offset: 2>, #global> to !list
    %right = call @count(%to, %seed) : (!list, index) -> index
    return %right : index
  }

  // PRINTS: 16896
  func.func private @private_memory(%size: index, %seed: index) -> index {
    %heap = memref.alloc(%size) : memref<?xindex, #private>
    %stack = memref.alloca(%size) {alignment = 128} : memref<?xindex, #private>
    %from = memref.memory_space_cast %heap : memref<?xindex, #private> to !list
    %to = memref.memory_space_cast %stack : memref<?xindex, #private> to !list
    call @fill(%from, %seed) : (!list, index) -> ()
    memref.copy %heap, %stack : memref<?xindex, #private> to memref<?xindex, #private>
    memref.dealloc %heap : memref<?xindex, #private>
    %right = call @count(%to, %seed) : (!list, index) -> index
    %alignment = arith.constant 128 : index
    %result = call @if_aligned(%to, %alignment, %right) : (!list, index, index) -> index
    return %result : index
  }

  // Allocas in a loop of branches all last until the function leaves, by either of two exits. The
  // first is checked at the end.
  // PRINTS: 16896
  func.func private @two_exits(%size: index, %seed: index) -> index {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c16 = arith.constant 16 : index
    %none = memref.alloca(%c0) : !list
    cf.br ^loop(%c0, %none : index, !list)
  ^loop(%turn: index, %kept: !list):
    %list = memref.alloca(%size) : !list
    %own_seed = arith.addi %seed, %turn : index
    call @fill(%list, %own_seed) : (!list, index) -> ()
    %is_first = arith.cmpi eq, %turn, %c0 : index
    %first = arith.select %is_first, %list, %kept : !list
    %next = arith.addi %turn, %c1 : index
    %goes_on = arith.cmpi ult, %next, %c3 : index
    cf.cond_br %goes_on, ^loop(%next, %first : index, !list), ^done
  ^done:
    %right = call @count(%first, %seed) : (!list, index) -> index
    %is_short = arith.cmpi ult, %size, %c16 : index
    cf.cond_br %is_short, ^short, ^long
  ^short:
    return %right : index
  ^long:
    %spare = memref.alloca() : memref<4000xindex>
    %spare_list = memref.cast %spare : memref<4000xindex> to !list
    call @fill(%spare_list, %seed) : (!list, index) -> ()
    return %right : index
  }

  // 100 turns of 8 KiB would pass the test's limit, if each turn did not free its own.
  // PRINTS: 102400
  func.func private @scoped(%size: index, %seed: index) -> index {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %turns = arith.constant 100 : index
    %long = arith.constant 1000 : index
    %all = memref.alloca_scope -> index {
      %sum = scf.for %i = %c0 to %turns step %c1 iter_args(%so_far = %c0) -> index {
        %list = memref.alloca(%long) : !list
        %small = memref.alloc() : memref<32xindex>
        %place = arith.subi %size, %c1 : index
        memref.store %c1, %small[%place] : memref<32xindex>
        %one = memref.load %small[%place] : memref<32xindex>
        memref.dealloc %small : memref<32xindex>
        memref.store %one, %list[%i] : !list
        %same = memref.load %list[%i] : !list
        %next = arith.addi %so_far, %same : index
        scf.yield %next : index
      }
      memref.alloca_scope.return %sum : index
    }
    return %all : index
  }

  func.func private @add(%totals: memref<10xi64>, %case: index, %right: index) {
    %wide = arith.index_cast %right : index to i64
    %before = memref.atomic_rmw addi %wide, %totals[%case] : (i64, memref<10xi64>) -> i64
    return
  }

  gpu.func @every_form(%totals: memref<10xi64>) private(%own: memref<7xindex, #private>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %thread = gpu.global_id x
    %lane = arith.remui %thread, %c32 : index
    %size = arith.addi %lane, %c1 : index
    %threads = gpu.block_dim x
    %blocks = gpu.grid_dim x
    %all = arith.muli %threads, %blocks : index
    %seed = arith.muli %thread, %all : index
    %cases = arith.constant 10 : index
    scf.for %case = %c0 to %cases step %c1 {
      %right = scf.index_switch %case -> index
      case 0 {
        %r = func.call @dynamic(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      case 1 {
        %r = func.call @static_global(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      case 2 {
        %r = func.call @gpu_ops(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      case 3 {
        %r = func.call @resized(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      case 4 {
        %r = func.call @copied(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      case 5 {
        %r = func.call @private_memory(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      case 6 {
        %r = func.call @two_exits(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      case 7 {
        %r = func.call @scoped(%size, %seed) : (index, index) -> index
        scf.yield %r : index
      }
      // PRINTS: 5120
      case 8 {
        %stack = memref.alloca() : memref<5xindex>
        %list = memref.cast %stack : memref<5xindex> to !list
        %r = func.call @use(%list, %seed) : (!list, index) -> index
        scf.yield %r : index
      }
      // PRINTS: 7168
      default {
        %generic = memref.memory_space_cast %own : memref<7xindex, #private> to memref<7xindex>
        %list = memref.cast %generic : memref<7xindex> to !list
        %r = func.call @use(%list, %seed) : (!list, index) -> index
        scf.yield %r : index
      }
      func.call @add(%totals, %case, %right) : (memref<10xi64>, index, index) -> ()
      gpu.barrier
    }
    gpu.return
  }
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %cases = arith.constant 10 : index
  %threads = arith.constant 1024 : index
  %zero = arith.constant 0 : i64
  %totals = gpu.alloc host_shared () : memref<10xi64>
  linalg.fill ins(%zero : i64) outs(%totals : memref<10xi64>)
  gpu.launch_func @kernels::@every_form blocks in (%c1, %c1, %c1) threads in (%threads, %c1, %c1)
      args(%totals : memref<10xi64>)
  scf.for %case = %c0 to %cases step %c1 {
    %total = memref.load %totals[%case] : memref<10xi64>
    vector.print %total : i64
  }
  return
}
}
