lanemalloc_add_test(endurance_host SOURCES host_test.cpp LIBRARIES lanemalloc)
lanemalloc_add_test(endurance_cuda SOURCES cuda_test.cu LIBRARIES lanemalloc GPU)
