add_test(NAME docs.links COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-links)
set_tests_properties(docs.links PROPERTIES LABELS cpu TIMEOUT 60)

if(LANEMALLOC_HAS_CUDA)
  add_test(NAME docs.samples
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile-samples ${CMAKE_CUDA_COMPILER})
  set_tests_properties(docs.samples PROPERTIES LABELS cpu TIMEOUT 300)
else()
  lanemalloc_add_skipped_test(docs.samples "built without nvcc")
endif()
