# The tests are compiled once, and linked with each way of running a kernel.
add_library(diagnostics_suite OBJECT
  check_test.cpp exhaustion_test.cpp giving_back_test.cpp host_blocks_test.cpp misuse_test.cpp
  placement_test.cpp stats_test.cpp)
find_package(nlohmann_json REQUIRED)
target_include_directories(diagnostics_suite PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(diagnostics_suite
  PUBLIC library_internals PRIVATE GTest::gmock nlohmann_json::nlohmann_json)

lanemalloc_add_test(diagnostics_host SOURCES host_kernels.cpp LIBRARIES diagnostics_suite)
lanemalloc_add_test(diagnostics_cuda GPU SOURCES cuda_kernels.cu cuda_test.cpp LIBRARIES diagnostics_suite)
if(TARGET diagnostics_cuda)
  target_include_directories(diagnostics_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
