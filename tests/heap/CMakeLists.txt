enable_language(C)

lanemalloc_add_test(heap_host
  SOURCES
    c_api_test.cpp c_api_user.c final_report_test.cpp host_heap_test.cpp options_test.cpp
    pack_test.cpp service_thread_test.cpp vector_growth_test.cpp
  LIBRARIES library_internals)
set_target_properties(heap_host PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(heap_host PRIVATE "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic>")

lanemalloc_add_test(heap_fake_cuda
  SOURCES cuda_context_test.cpp cuda_growth_test.cpp meanings_test.cpp
    pack_module_test.cpp sharing_test.cpp tools_test.cpp
  LIBRARIES library_internals fake_cuda)

if(LANEMALLOC_HAS_CUDA)
  find_path(LANEMALLOC_NVTX_DIR nvtx3/nvToolsExt.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
endif()
if(LANEMALLOC_NVTX_DIR)
  add_library(nvtx_listener MODULE nvtx_listener.cpp)
  target_include_directories(nvtx_listener SYSTEM PRIVATE ${LANEMALLOC_NVTX_DIR})
  add_dependencies(heap_fake_cuda nvtx_listener)
  target_compile_definitions(heap_fake_cuda PRIVATE
    NVTX_LISTENER="$<TARGET_FILE:nvtx_listener>")
endif()

lanemalloc_add_test(heap_gpu GPU SOURCES gpu_churn_test.cu gpu_heap_test.cu LIBRARIES library_internals)
lanemalloc_add_test(heap_gpu_pack GPU
  SOURCES gpu_pack_test.cpp pack_rows.cu LIBRARIES library_internals)
if(TARGET heap_gpu_pack)
  target_include_directories(heap_gpu_pack SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

lanemalloc_add_test(heap_faults
  SOURCES fault_sweep_test.cpp process_fault_test.cpp
  LIBRARIES library_internals fake_cuda)
lanemalloc_add_test(heap_gpu_faults GPU
  SOURCES gpu_fault_test.cu LIBRARIES library_internals lanemalloc::override)
