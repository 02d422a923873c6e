add_test(NAME generated.verdicts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-verdicts)
set_tests_properties(generated.verdicts PROPERTIES LABELS cpu TIMEOUT 120)

# The short form of the generated programs. docs/development.md has the long one.
if(NOT LANEMALLOC_HAS_CUDA OR NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

set(home ${PROJECT_BINARY_DIR}/gpu-tests/generated-kit)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/* *.cuh)
set(programs)
# add_programs(FIRST_SEED COUNT ROUTE...), for at most 20 kernels.
macro(add_programs first count)
  foreach(route ${ARGN})
    add_custom_command(OUTPUT ${home}/${first}.${route}
      COMMAND ${CMAKE_COMMAND} -E env ARCHITECTURE=${LANEMALLOC_TEST_SM} NVCC=${CMAKE_CUDA_COMPILER}
        CLANG=${LANEMALLOC_CLANG} ${CMAKE_CURRENT_SOURCE_DIR}/build $<TARGET_FILE:lanemalloc_cli>
        ${home} ${first} ${count} ${route}
      DEPENDS build generate.py ${headers} lanemalloc_cli lanemalloc_cuda
      VERBATIM)
    list(APPEND programs ${home}/${first}.${route})
  endforeach()
endmacro()

add_programs(3 20 stock nvcc rdc)
add_programs(112 1 stock rdc)  # see lanemalloc_leave in relink/allocator.cu
# Where the allocator is compiled into each kernel, a kernel takes seconds.
add_programs(0 2 stock inline)
add_programs(65 2 stock inline)  # see base/single_exit.hpp
if(LANEMALLOC_CLANG AND LANEMALLOC_CLANG_LINKER)
  add_programs(3 20 clang)
  add_programs(0 2 inline-clang)
endif()

configure_file(check ${home}/check COPYONLY)
add_custom_target(generated_programs ALL DEPENDS ${programs})
add_dependencies(generated_programs run_gpu_prefix)
lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/generated
  "here=$(dirname \"$0\")\nnvidia-smi -L >/dev/null 2>&1 || [ -n \"$LANEMALLOC_TEST_REQUIRE_GPU\" ] || exit 77
exec \"$here/generated-kit/check\" \"$here/run/bin/lanemalloc\" \"$here/generated-kit\"")
add_test(NAME generated COMMAND ${PROJECT_BINARY_DIR}/gpu-tests/generated)
set_tests_properties(generated PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77 TIMEOUT 300)
