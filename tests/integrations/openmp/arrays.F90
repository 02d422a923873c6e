! Each way in which Fortran allocates, under OpenMP or OpenACC. It prints where it ran.
! On a GPU the heap's limit must be below 1 GiB.
module ways
  use iso_c_binding
  implicit none
  ! The rows take 16 MiB, which is twice CUDA's own heap.
  integer, parameter :: row_count = 4096, row_length = 1024
contains
  integer function automatic(length, mark)
    !$omp declare target
    !$acc routine seq
    integer, value :: length, mark
    integer, volatile :: work(length)
    work(1) = mark
    work(length) = mark
    automatic = (work(1) + work(length)) / 2
  end function

  ! Assignment makes temporaries, and reallocates.
  integer function appended(length)
    !$omp declare target
    !$acc routine seq
    integer, value :: length
    integer, allocatable :: items(:)
    integer :: item
    allocate (items(0))
    do item = 1, length
      items = [items, item]
    end do
    appended = sum(items)
  end function

  integer(c_intptr_t) function new_row(mark)
    !$omp declare target
    !$acc routine seq
    integer, value :: mark
    integer, pointer :: cells(:)
    allocate (cells(row_length))
    cells(1) = mark
    cells(row_length) = mark
    new_row = transfer(c_loc(cells), new_row)
  end function

  integer function mark_of_freed_row(address)
    !$omp declare target
    !$acc routine seq
    integer(c_intptr_t), value :: address
    integer, pointer :: cells(:)
    call c_f_pointer(transfer(address, c_null_ptr), cells, [row_length])
    mark_of_freed_row = merge(cells(1), -1, cells(1) == cells(row_length))
    deallocate (cells)
  end function

  integer function status_of_allocate(length)
    !$omp declare target
    !$acc routine seq
    integer, value :: length
    integer, allocatable, volatile :: cells(:)
    allocate (cells(length), stat=status_of_allocate)
    if (status_of_allocate == 0) cells(length) = 1
  end function
end module

program arrays
  use ways
#ifdef _OPENACC
  use openacc
#else
  use omp_lib
#endif
  implicit none
  interface
    integer(c_int) function count_live_blocks() bind(c)
      import :: c_int
    end function
  end interface
  integer(c_intptr_t) :: rows(row_count)
  integer :: row, wrong, found
  logical :: is_on_gpu

#ifdef _OPENACC
  is_on_gpu = acc_get_device_type() == acc_device_nvidia
#else
  is_on_gpu = omp_get_num_devices() > 0
#endif

  wrong = 0
  !$omp target teams distribute parallel do reduction(+:wrong)
  !$acc parallel loop gang vector reduction(+:wrong)
  do row = 1, row_count
    if (automatic(row, row) /= row) wrong = wrong + 1
    if (appended(mod(row, 8)) /= mod(row, 8) * (mod(row, 8) + 1) / 2) wrong = wrong + 1
  end do
  call expect("wrong automatic or appended arrays", wrong, 0)

  !$omp target map(from:found)
  !$acc serial copyout(found)
  found = automatic(row_count * row_length, 7)
  !$acc end serial
  !$omp end target
  call expect("mark in an automatic array of 16 MiB", found, 7)

  !$omp target teams distribute parallel do map(from:rows)
  !$acc parallel loop gang vector copyout(rows)
  do row = 1, row_count
    rows(row) = new_row(row)
  end do
  if (is_on_gpu) call expect("live rows", count_live_blocks(), row_count)

  call restart_device()
  !$omp target teams distribute parallel do map(to:rows) reduction(+:wrong)
  !$acc parallel loop gang vector copyin(rows) reduction(+:wrong)
  do row = 1, row_count
    if (mark_of_freed_row(rows(row)) /= row) wrong = wrong + 1
  end do
  call expect("wrong rows after a restart", wrong, 0)

  if (is_on_gpu) then
    !$omp target map(from:found)
    !$acc serial copyout(found)
    found = min(1, abs(status_of_allocate(2**28)))
    !$acc end serial
    !$omp end target
    call expect("failures that stat= saw", found, 1)
    call expect("live blocks at the end", count_live_blocks(), 0)
  end if
  print '(a)', trim(merge("gpu ", "host", is_on_gpu))

contains
  subroutine expect(what, seen, wanted)
    character(*), intent(in) :: what
    integer, intent(in) :: seen, wanted
    if (seen == wanted) return
    print '(a, ": ", i0, ", not ", i0)', what, seen, wanted
    stop 1
  end subroutine

  subroutine restart_device()
#ifdef _OPENACC
    integer(acc_device_kind) :: device
    device = acc_get_device_type()
    call acc_shutdown(device)
    call acc_init(device)
#else
    call expect("status of the pause", omp_pause_resource(omp_pause_hard, 0), 0)
#endif
  end subroutine
end program
