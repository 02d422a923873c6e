! Plain Fortran: each of 20,000 columns has an automatic array and an allocatable one, of its own
! height. The flags decide which of the two kinds of directive is used.
!
!     gfortran -O2 fortran_columns.f90 $(lanemalloc flags --for openmp-gcc) -o columns
!     gfortran -O2 fortran_columns.f90 $(lanemalloc flags --for openacc-gcc) -o columns
module physics
  implicit none
contains
  ! The sum over the levels of the mass above and at each, where every level holds 1.
  integer function total_load(levels)
    !$omp declare target
    !$acc routine seq
    integer, value :: levels
    integer :: mass(levels), level
    integer, allocatable :: load(:)

    mass = 1
    allocate (load(0:levels))
    load(0) = 0
    do level = 1, levels
      load(level) = load(level - 1) + mass(level)
    end do
    total_load = sum(load)
  end function
end module

program columns
  use physics
  implicit none
  integer, parameter :: column_count = 20000
  integer :: column, levels, wrong

  wrong = 0
  !$omp target teams distribute parallel do private(levels) reduction(+:wrong)
  !$acc parallel loop gang vector private(levels) reduction(+:wrong)
  do column = 1, column_count
    levels = 500 + mod(column, 500)
    if (total_load(levels) /= levels * (levels + 1) / 2) wrong = wrong + 1
  end do
  print '(i0, " columns: ", i0, " wrong")', column_count, wrong
  if (wrong /= 0) stop 1
end program
