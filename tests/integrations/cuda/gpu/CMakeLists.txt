# The test bodies are plain C++, which compiles faster and serves every program.
add_library(override_tests OBJECT allocation_test.cpp device_link_test.cpp)
add_library(override_process_tests OBJECT launch_test.cpp process_test.cpp)
foreach(tests override_tests override_process_tests)
  target_include_directories(${tests} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_include_directories(${tests} SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${tests} PRIVATE lanemalloc GTest::gtest)
endforeach()

# All but the last have a static CUDA runtime of their own. They lie beside the programs, which find
# them by $ORIGIN.
add_library(override_linked SHARED linked_library.cu)
add_library(override_stock SHARED stock_library.cu)
add_library(override_opened MODULE opened_library.cu)
add_library(override_late MODULE opened_library.cu)
target_link_libraries(override_linked PRIVATE lanemalloc::override_inline)
target_link_libraries(override_opened PRIVATE lanemalloc::override)
target_link_libraries(override_late PRIVATE lanemalloc::override)
set_target_properties(override_linked override_stock override_opened override_late PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gpu-tests)
target_compile_options(override_opened PRIVATE --default-stream=per-thread)
target_link_options(override_opened PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/../exports.map)

foreach(linkage "" _rdc)
  add_library(override_without_flags${linkage} OBJECT unit_without_flags.cu)
  target_include_directories(override_without_flags${linkage} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  foreach(mode override override_inline)
    lanemalloc_add_test(${mode}_gpu${linkage} GPU SOURCES first_unit.cu second_unit.cu
      LIBRARIES override_tests override_without_flags${linkage} lanemalloc::${mode})
  endforeach()
endforeach()
set_target_properties(override_gpu_rdc override_inline_gpu_rdc override_without_flags_rdc
  PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
target_link_libraries(override_gpu PRIVATE override_process_tests override_linked override_stock)
target_sources(override_gpu PRIVATE mixed_warp_test.cu)
add_dependencies(override_gpu override_opened)

lanemalloc_add_test(override_gpu_late GPU SOURCES late_host.cu)
add_dependencies(override_gpu_late override_late)
set_target_properties(override_gpu_late override_late PROPERTIES
  CUDA_RUNTIME_LIBRARY Shared BUILD_RPATH "$ORIGIN;${CUDAToolkit_LIBRARY_DIR}")
