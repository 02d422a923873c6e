find_package(nlohmann_json 3 REQUIRED)

# Only the CUDA sources are timed.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)

add_library(lanemalloc_bench_support STATIC
  measurement.cpp report.cpp trial.cpp workload.cpp)
target_include_directories(lanemalloc_bench_support
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
  PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanemalloc_bench_support
  PRIVATE lanemalloc::lanemalloc fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_executable(lanemalloc_bench main.cpp)
set_target_properties(lanemalloc_bench PROPERTIES OUTPUT_NAME bench)
target_include_directories(lanemalloc_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanemalloc_bench PRIVATE
  lanemalloc_bench_support CLI11::CLI11 fmt::fmt-header-only)

set(LANEMALLOC_BENCH_ALLOCATORS "" CACHE STRING
  "Headers of other allocators for the benchmark; docs/benchmark.md says what they define")

# Builds the worker bench-NAME for the allocator in `header`, NAME.cuh. NAME.cmake beside that, if
# there is one, may give the target what else it needs.
function(lanemalloc_add_bench_allocator header)
  cmake_path(ABSOLUTE_PATH header BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  cmake_path(GET header STEM LAST_ONLY name)
  if(NOT EXISTS ${header})
    message(FATAL_ERROR "LANEMALLOC_BENCH_ALLOCATORS: there is no ${header}")
  elseif(NOT name MATCHES "^[A-Za-z0-9_-]+$" OR TARGET bench-${name})
    message(FATAL_ERROR "LANEMALLOC_BENCH_ALLOCATORS: '${name}' is taken, or is not a plain name")
  endif()
  add_executable(bench-${name} ${PROJECT_SOURCE_DIR}/benchmarks/worker/main.cu)
  target_link_libraries(bench-${name} PRIVATE lanemalloc_bench_support)
  target_compile_definitions(bench-${name} PRIVATE BENCH_OTHER_HEAP="${header}")
  set_target_properties(bench-${name} PROPERTIES
    COMPILE_WARNING_AS_ERROR OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
  cmake_path(REPLACE_EXTENSION header LAST_ONLY cmake OUTPUT_VARIABLE settings)
  include(${settings} OPTIONAL)
endfunction()

if(LANEMALLOC_HAS_CUDA)
  # One source, a program for each allocator. `bench` finds them beside itself.
  foreach(allocator lanemalloc inline cuda floor)
    add_executable(bench-${allocator} worker/main.cu)
    target_link_libraries(bench-${allocator} PRIVATE lanemalloc_bench_support)
    add_dependencies(lanemalloc_bench bench-${allocator})
  endforeach()
  target_link_libraries(bench-lanemalloc PRIVATE lanemalloc::override)
  target_link_libraries(bench-inline PRIVATE lanemalloc::override_inline)
  target_compile_definitions(bench-lanemalloc PRIVATE BENCH_LANEMALLOC)
  target_compile_definitions(bench-inline PRIVATE BENCH_LANEMALLOC)
  target_compile_definitions(bench-floor PRIVATE BENCH_FLOOR)

  add_executable(bench-host-calls worker/host_calls.cu)
  target_link_libraries(bench-host-calls PRIVATE lanemalloc::lanemalloc)
  add_dependencies(lanemalloc_bench bench-host-calls)

  add_executable(pack-bench worker/pack.cu)
  target_link_libraries(pack-bench PRIVATE lanemalloc_bench_support lanemalloc::lanemalloc)
  add_dependencies(lanemalloc_bench pack-bench)

  foreach(header IN LISTS LANEMALLOC_BENCH_ALLOCATORS)
    lanemalloc_add_bench_allocator(${header})
    cmake_path(GET header STEM LAST_ONLY name)
    add_dependencies(lanemalloc_bench bench-${name})
  endforeach()
endif()
