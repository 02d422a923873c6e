if(NOT LANEMALLOC_HAS_CUDA)
  # Lists the test as skipped.
  lanemalloc_add_test(relink_gpu GPU SOURCES gpu_test.cpp)
  return()
endif()

add_library(relink_internals STATIC)
lanemalloc_embed_ptx(relink_internals stock_ptx kernels.cu)
lanemalloc_embed_ptx(relink_internals bounded_ptx kernels.cu OPTIONS -DWITH_FEW_REGISTERS)
target_include_directories(relink_internals PUBLIC
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
target_include_directories(relink_internals SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(relink_internals PUBLIC lanemalloc::relink)

lanemalloc_add_test(relink_gpu GPU SOURCES gpu_test.cpp LIBRARIES relink_internals)

lanemalloc_add_test(relink SOURCES load_module_test.cpp LIBRARIES relink_internals fake_cuda)

add_test(NAME relink.links_offline
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/link-offline ${CMAKE_CUDA_COMPILER}
    $<TARGET_PROPERTY:lanemalloc_relink,BINARY_DIR>/allocator_ptx.image)
set_tests_properties(relink.links_offline PROPERTIES LABELS cpu TIMEOUT 120)
