cmake_minimum_required(VERSION 3.25)
project(fortran_consumer LANGUAGES C Fortran)

find_package(lanemalloc REQUIRED COMPONENTS openmp openacc)

foreach(model openmp openacc)
  add_executable(${model} ../../../../examples/fortran_columns.f90)
  set_target_properties(${model} PROPERTIES Fortran_MODULE_DIRECTORY ${model}-modules)
  target_link_libraries(${model} PRIVATE lanemalloc::${model})
endforeach()
