# The test bodies are plain C++, which compiles faster and serves both programs.
add_library(override_allocation_tests OBJECT allocation_test.cpp)
target_include_directories(override_allocation_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(override_allocation_tests SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(override_allocation_tests PRIVATE lanemalloc GTest::gtest)

# Each library has its own static CUDA runtime. They lie beside the programs, which find them by
# $ORIGIN.
add_library(override_linked SHARED linked_library.cu)
add_library(override_opened MODULE opened_library.cu)
foreach(library override_linked override_opened)
  target_link_libraries(${library} PRIVATE lanemalloc::override)
  set_target_properties(${library} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gpu-tests)
endforeach()
target_compile_options(override_opened PRIVATE --default-stream=per-thread)
target_link_options(override_opened PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/../exports.map)

lanemalloc_add_test(override_gpu GPU
  SOURCES launch_test.cpp process_test.cpp first_unit.cu second_unit.cu
  LIBRARIES override_allocation_tests override_linked lanemalloc::override)
add_dependencies(override_gpu override_opened)

add_library(override_unit_without_flags OBJECT unit_without_flags.cu)
target_include_directories(override_unit_without_flags PRIVATE ${PROJECT_SOURCE_DIR}/tests)
lanemalloc_add_test(override_gpu_rdc GPU
  SOURCES device_link_test.cpp first_unit.cu second_unit.cu
  LIBRARIES override_allocation_tests override_unit_without_flags lanemalloc::override)
set_target_properties(override_gpu_rdc override_unit_without_flags PROPERTIES
  CUDA_SEPARABLE_COMPILATION ON)
