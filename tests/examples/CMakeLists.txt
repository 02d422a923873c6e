# Each example checks its own result, and says so by its exit status.

add_test(NAME examples.demo_on_cpu COMMAND lanemalloc_demo --cpu --vertices 20000)
set_tests_properties(examples.demo_on_cpu PROPERTIES LABELS cpu TIMEOUT 120)

add_test(NAME examples.workloads_on_cpu
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-workloads $<TARGET_FILE:lanemalloc_workloads>)
set_tests_properties(examples.workloads_on_cpu PROPERTIES LABELS cpu TIMEOUT 120)

if(LANEMALLOC_HAS_CUDA)
  # With over 64 registers, a quarter fewer of their threads would run at once.
  add_test(NAME examples.workloads_registers
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 --extended-lambda -arch=sm_90 -cubin -Xptxas=-v
      -I${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/examples/workloads/main.cu)
  set_tests_properties(examples.workloads_registers PROPERTIES
    LABELS cpu
    FAIL_REGULAR_EXPRESSION "Used (6[5-9]|[7-9][0-9]|[0-9][0-9][0-9]) registers"
    TIMEOUT 300)

  foreach(example drop_in explicit_api host_call)
    add_test(NAME examples.${example} COMMAND ${example})
    set_tests_properties(examples.${example} PROPERTIES
      LABELS gpu
      RESOURCE_LOCK gpu
      SKIP_REGULAR_EXPRESSION "driver version is insufficient;no CUDA-capable device"
      TIMEOUT 120)
  endforeach()
endif()

foreach(example load_ptx load_nvrtc)
  if(TARGET ${example})
    add_test(NAME examples.${example} COMMAND ${example} rows.ptx
      WORKING_DIRECTORY $<TARGET_FILE_DIR:${example}>)
    set_tests_properties(examples.${example} PROPERTIES
      LABELS gpu
      RESOURCE_LOCK gpu
      SKIP_REGULAR_EXPRESSION "libcuda.so.1: cannot open;CUDA_ERROR_NO_DEVICE"
      TIMEOUT 120)
  endif()
endforeach()
