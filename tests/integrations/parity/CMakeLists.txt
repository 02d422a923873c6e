# One stock program, built in each way that users build, beside itself on CUDA's heap.
if(NOT LANEMALLOC_HAS_CUDA OR NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

set(kit ${PROJECT_BINARY_DIR}/gpu-tests/parity-kit)
set(programs)
# add_program(NAME NVCC ARGUMENT...). A program that has no flags is also what `lanemalloc run` gets.
macro(add_program name nvcc)
  add_custom_command(OUTPUT ${kit}/${name}
    COMMAND ${nvcc} -O0 -w -Xnvlink=--suppress-stack-size-warning
      -Xptxas=--suppress-stack-size-warning ${CMAKE_CURRENT_SOURCE_DIR}/scenes.cu ${ARGN}
      -o ${kit}/${name}
    DEPENDS scenes.cu kernels.cuh ../../support/expect.cuh
    VERBATIM)
  list(APPEND programs ${kit}/${name})
endmacro()

set(real -gencode=arch=compute_${LANEMALLOC_TEST_SM},code=sm_${LANEMALLOC_TEST_SM})
set(virtual -gencode=arch=compute_${LANEMALLOC_TEST_SM},code=compute_${LANEMALLOC_TEST_SM})
add_program(plain ${CMAKE_CUDA_COMPILER} ${real} -lineinfo)
add_program(debug ${CMAKE_CUDA_COMPILER} ${real} -G)
add_program(rdc ${CMAKE_CUDA_COMPILER} ${real} -rdc=true -DWITH_DEVICE_LAUNCH)
# Not every installation has the library that optimises at link time.
if(EXISTS ${CUDAToolkit_BIN_DIR}/../nvvm/lib64/libnvvm.so)
  add_program(lto ${CMAKE_CUDA_COMPILER} -arch=sm_${LANEMALLOC_TEST_SM} -rdc=true -dlto)
endif()
add_program(ptx ${CMAKE_CUDA_COMPILER} ${virtual})
add_program(ptx-rdc ${CMAKE_CUDA_COMPILER} ${virtual} -rdc=true)
# .ci/packages.sh puts that toolkit there.
if(EXISTS ${PROJECT_BINARY_DIR}/../cuda12/bin/nvcc)
  add_program(cuda12 ${PROJECT_BINARY_DIR}/../cuda12/bin/nvcc ${real})
endif()
add_custom_target(parity_programs ALL DEPENDS ${programs})
add_dependencies(parity_programs run_gpu_prefix)

foreach(mode override override_inline)
  add_executable(parity_${mode} scenes.cu)
  target_link_libraries(parity_${mode} PRIVATE lanemalloc::${mode} ${CMAKE_DL_LIBS})
  set_target_properties(parity_${mode} PROPERTIES OUTPUT_NAME ${mode} RUNTIME_OUTPUT_DIRECTORY ${kit})
endforeach()

configure_file(check ${kit}/check COPYONLY)
configure_file(kernels.cuh ${kit}/kernels.cuh COPYONLY)
configure_file(../../support/expect.sh ${kit}/expect.sh COPYONLY)
lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/parity
  "exec \"$(dirname \"$0\")/parity-kit/check\"")
add_test(NAME parity COMMAND ${kit}/check)
set_tests_properties(parity PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77 TIMEOUT 300)
