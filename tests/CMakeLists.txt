include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

find_program(LANEMALLOC_CLANG NAMES clang++-22)
find_program(LANEMALLOC_LLD NAMES ld.lld-22)

# clang links CUDA programs through this.
find_program(LANEMALLOC_CLANG_LINKER NAMES clang-linker-wrapper-22)

# For programs that are built by a command line, for one GPU.
if(CMAKE_CUDA_ARCHITECTURES STREQUAL native)
  string(REGEX MATCH "^[0-9]+" LANEMALLOC_TEST_SM "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
elseif(LANEMALLOC_HAS_CUDA)
  string(REGEX MATCH "^[0-9]+" LANEMALLOC_TEST_SM "${CMAKE_CUDA_ARCHITECTURES}")
endif()

# The library, with the headers under src/.
add_library(library_internals INTERFACE)
target_include_directories(library_internals INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(library_internals INTERFACE lanemalloc)

add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-layers)
set_tests_properties(layers PROPERTIES LABELS cpu TIMEOUT 60)

foreach(directory support/simulator core/conformance core/endurance core/model)
  add_subdirectory(${directory})
endforeach()

# Those work the allocator hard, as users compile it. The rest take longer to compile than to run.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)
# The wheel and OpenMP's programs take the longest to build, so they start first.
foreach(directory python integrations/openmp support/fake_cuda core/unit core/freestanding driver heap
    diagnostics host_calls tools/cli tools/report docs)
  add_subdirectory(${directory})
endforeach()
foreach(directory relink cuda standalone preload parity generated surroundings)
  add_subdirectory(integrations/${directory})
endforeach()
foreach(directory driver/hsa integrations/amd integrations/mlir)
  add_subdirectory(${directory})
endforeach()
add_subdirectory(sites)
if(LANEMALLOC_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(LANEMALLOC_BUILD_BENCHMARKS)
  add_subdirectory(benchmark)
endif()
# A consumer would have to be built with the same sanitizer.
if(NOT LANEMALLOC_SANITIZE)
  add_subdirectory(package)
endif()
