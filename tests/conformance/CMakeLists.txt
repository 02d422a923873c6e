lanemalloc_add_test(conformance_host SOURCES host_test.cpp LIBRARIES lanemalloc)
lanemalloc_add_test(conformance_simulator
  SOURCES simulator_test.cpp LIBRARIES lanemalloc lanemalloc_simulator TIMEOUT 300)
lanemalloc_add_test(conformance_cuda SOURCES cuda_test.cu LIBRARIES lanemalloc GPU)
foreach(test conformance_host conformance_simulator conformance_cuda)
  if(TARGET ${test})
    target_include_directories(${test} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  endif()
endforeach()
