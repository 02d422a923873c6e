# The programs are built by the compilers that `lanemalloc flags` finds, with no sanitizer.
if(NOT LANEMALLOC_BUILD_CLI OR LANEMALLOC_SANITIZE)
  return()
endif()

# All that `check` needs is in one directory, which can be copied to the machine that has the GPU.
set(kit ${PROJECT_BINARY_DIR}/gpu-tests/openmp-kit)
set(sources ${CMAKE_CURRENT_SOURCE_DIR})
set(cache LANEMALLOC_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
configure_file(check ${kit}/check COPYONLY)
configure_file(check-gcc ${kit}/check-gcc COPYONLY)
configure_file(../../support/expect.sh ${kit}/expect.sh COPYONLY)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/* *.c *.cpp *.h build)

function(lanemalloc_add_openmp_test name toolchain architecture)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "LINK;DEPENDS")
  # `build` makes no program while the compiler is missing, and so is tried again each time.
  add_custom_command(OUTPUT ${kit}/${name}/scenes
    COMMAND ${CMAKE_COMMAND} -E env ${cache} ${sources}/build $<TARGET_FILE:lanemalloc_cli>
      ${toolchain} ${architecture} ${kit}/${name} ${arg_LINK}
    DEPENDS lanemalloc_cli lanemalloc_openmp ${inputs} ${arg_DEPENDS}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(openmp_${name} ALL DEPENDS ${kit}/${name}/scenes)
  add_test(NAME openmp.${name} COMMAND ${kit}/check ${kit}/${name})
  set_tests_properties(openmp.${name} PROPERTIES LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 300)
  if(architecture STREQUAL host)
    return()
  endif()

  set_tests_properties(openmp.${name} PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
  # Under run-gpu-tests, only a missing compiler makes `check` skip.
  lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/openmp_${name}
    "kit=$(dirname \"$0\")/openmp-kit\n\"$kit/check\" \"$kit/${name}\" || [ $? = 77 ]")
endfunction()

# Fortran, and OpenACC. `test` is the name in ctest, and with an underscore that in gpu-tests/.
function(lanemalloc_add_gcc_test test toolchain)
  string(REPLACE . _ name ${test})
  set(examples ${PROJECT_SOURCE_DIR}/examples)
  add_custom_command(OUTPUT ${kit}/${name}/arrays
    COMMAND ${CMAKE_COMMAND} -E env ${cache} ${sources}/build-gcc $<TARGET_FILE:lanemalloc_cli>
      ${toolchain} ${kit}/${name}
    DEPENDS lanemalloc_cli lanemalloc_openmp ${inputs} build-gcc arrays.F90
      ${examples}/fortran_columns.f90 ${examples}/openacc_rows.c
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${kit}/${name}/arrays)
  add_test(NAME ${test} COMMAND ${kit}/check-gcc ${kit}/${name} gpu)
  add_test(NAME ${test}.fallback COMMAND ${kit}/check-gcc ${kit}/${name} host)
  add_test(NAME ${test}.code COMMAND ${sources}/check-gcc-code ${CUDAToolkit_BIN_DIR} ${kit}/${name})
  set_tests_properties(${test} ${test}.fallback ${test}.code PROPERTIES
    LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 300)
  set_tests_properties(${test} PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
  lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/${name}
    "kit=$(dirname \"$0\")/openmp-kit\n\"$kit/check-gcc\" \"$kit/${name}\" gpu || [ $? = 77 ]")
endfunction()

lanemalloc_add_openmp_test(host openmp host)

add_test(NAME openmp.flags COMMAND ${sources}/check-flags $<TARGET_FILE:lanemalloc_cli>)
add_test(NAME openmp.amd COMMAND ${sources}/check-amd $<TARGET_FILE:lanemalloc_cli>)
set(scripts openmp.flags openmp.amd)
if(LANEMALLOC_INSTALL)
  add_test(NAME openmp.package
    COMMAND ${sources}/check-package ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
  list(APPEND scripts openmp.package)
endif()
set_tests_properties(${scripts} PROPERTIES
  LABELS cpu ENVIRONMENT ${cache} SKIP_RETURN_CODE 77 TIMEOUT 300)

if(LANEMALLOC_HAS_CUDA)
  # clang makes machine code for one GPU.
  set(gpu sm_90)
  if("${CMAKE_CUDA_ARCHITECTURES};${CMAKE_CUDA_ARCHITECTURES_NATIVE}" MATCHES "[0-9]+")
    set(gpu sm_${CMAKE_MATCH_0})
  endif()
  add_library(openmp_with_cuda OBJECT with_cuda.cu)
  target_link_libraries(openmp_with_cuda PRIVATE lanemalloc::override)
  set(cuda $<TARGET_OBJECTS:openmp_with_cuda> $<TARGET_FILE:lanemalloc_cuda>)
  set(with_cuda LINK ${cuda} $<TARGET_FILE:CUDA::cudart_static> DEPENDS ${cuda} openmp_with_cuda)
  lanemalloc_add_openmp_test(clang openmp ${gpu} ${with_cuda})
  lanemalloc_add_openmp_test(gcc openmp-gcc ${gpu} ${with_cuda})
  lanemalloc_add_gcc_test(openmp.fortran openmp-gcc)
  lanemalloc_add_gcc_test(openacc.gcc openacc-gcc)
endif()
