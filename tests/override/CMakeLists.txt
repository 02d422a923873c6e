if(NOT LANEMALLOC_HAS_CUDA)
  # Lists the tests as skipped.
  lanemalloc_add_test(override_gpu GPU SOURCES gpu/first_unit.cu)
  return()
endif()

add_subdirectory(gpu)
add_subdirectory(mock)
if(LANEMALLOC_BUILD_CLI)
  add_subdirectory(matrix)
endif()
