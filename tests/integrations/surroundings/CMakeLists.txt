# Unchanged programs on a full card, under `ulimit -v` and under a profiler.
if(NOT LANEMALLOC_HAS_CUDA OR NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

set(kit ${PROJECT_BINARY_DIR}/gpu-tests/surroundings-kit)
foreach(route nvcc stock)
  add_executable(surroundings_${route} scenes.cu)
  set_target_properties(surroundings_${route} PROPERTIES
    OUTPUT_NAME ${route} RUNTIME_OUTPUT_DIRECTORY ${kit})
endforeach()
target_link_libraries(surroundings_nvcc PRIVATE lanemalloc::override)
target_compile_definitions(surroundings_stock PRIVATE STOCK)
set_target_properties(surroundings_stock PROPERTIES CUDA_ARCHITECTURES ${LANEMALLOC_TEST_SM})
add_dependencies(surroundings_stock run_gpu_prefix)

if(LANEMALLOC_CLANG AND LANEMALLOC_CLANG_LINKER)
  set(flags "$('$<TARGET_FILE:lanemalloc_cli>' flags --for clang-cuda --arch sm_${LANEMALLOC_TEST_SM})")
  add_custom_command(OUTPUT ${kit}/clang
    COMMAND sh -c "\"$0\" -O2 -Wno-unknown-cuda-version \"$1\" ${flags} -o \"$2\""
      ${LANEMALLOC_CLANG} ${CMAKE_CURRENT_SOURCE_DIR}/scenes.cu ${kit}/clang
    DEPENDS surroundings_nvcc lanemalloc_cli
    VERBATIM)
  add_custom_target(surroundings_clang ALL DEPENDS ${kit}/clang)
endif()

configure_file(check ${kit}/check COPYONLY)
configure_file(../../support/expect.sh ${kit}/expect.sh COPYONLY)
lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/surroundings
  "exec \"$(dirname \"$0\")/surroundings-kit/check\"")
add_test(NAME surroundings COMMAND ${kit}/check)
set_tests_properties(surroundings PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77 TIMEOUT 300)
