cmake_minimum_required(VERSION 3.22)
project(openmp_consumer LANGUAGES C)

find_package(lanemalloc 0.2 REQUIRED COMPONENTS openmp)

add_executable(rows ../../../../examples/openmp_rows.c)
target_link_libraries(rows PRIVATE lanemalloc::openmp)
add_executable(meanings ../../../../benchmarks/openmp_meanings.c)
target_link_libraries(meanings PRIVATE lanemalloc::openmp)
