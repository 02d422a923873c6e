if(NOT LANEMALLOC_HAS_CUDA)
  # Lists the tests as skipped.
  lanemalloc_add_test(override_gpu GPU SOURCES gpu/first_unit.cu)
  return()
endif()

add_subdirectory(gpu)
add_subdirectory(mock)
if(LANEMALLOC_BUILD_CLI)
  add_subdirectory(matrix)
  # .ci/packages.sh puts that toolkit there.
  add_test(NAME override_cuda12 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-cuda12
    $<TARGET_FILE:lanemalloc_cli> ${PROJECT_BINARY_DIR}/../cuda12/bin/nvcc)
  set_tests_properties(override_cuda12 PROPERTIES LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()
