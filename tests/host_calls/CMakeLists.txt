lanemalloc_add_test(host_calls
  SOURCES host_test.cpp simulator_test.cpp
  LIBRARIES library_internals lanemalloc_simulator)
lanemalloc_add_lockstep_test(host_calls --gtest_filter=conversations*)

lanemalloc_add_test(host_calls_gpu GPU SOURCES cuda_test.cu LIBRARIES lanemalloc)
