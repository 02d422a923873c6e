if(NOT TARGET lanemalloc_images)
  return()
endif()

set(samples SAMPLE_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/samples")
lanemalloc_add_test(relink SOURCES bind_test.cpp cache_test.cpp image_test.cpp line_table_test.cpp
  LIBRARIES lanemalloc_images lanemalloc_cache ${LANEMALLOC_DECOMPRESSORS})
target_compile_definitions(relink PRIVATE ${samples})
add_dependencies(relink lanemalloc_decompressors)

if(LANEMALLOC_CLANG)
  execute_process(COMMAND ${LANEMALLOC_CLANG} --print-resource-dir
    OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(GLOB_RECURSE libfuzzer ${resources}/lib/libclang_rt.fuzzer*.a)
endif()
if(libfuzzer AND NOT LANEMALLOC_SANITIZE)
  add_test(NAME relink.fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz -seed=1 -runs=20000)
  set_tests_properties(relink.fuzz PROPERTIES
    LABELS cpu TIMEOUT 300 ENVIRONMENT CLANG=${LANEMALLOC_CLANG})
elseif(NOT libfuzzer)
  lanemalloc_add_skipped_test(relink.fuzz "clang 22 or its libFuzzer was not found")
endif()

if(NOT LANEMALLOC_HAS_CUDA)
  # Lists the test as skipped.
  lanemalloc_add_test(relink_gpu GPU SOURCES gpu_test.cpp)
  return()
endif()

add_library(relink_internals INTERFACE)
target_include_directories(relink_internals INTERFACE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(relink_internals SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(relink_internals INTERFACE ${samples})
target_link_libraries(relink_internals INTERFACE lanemalloc::relink)

lanemalloc_add_test(allocator_steps SOURCES tail_calls_test.cpp yields_test.cpp
  LIBRARIES relink_internals)
lanemalloc_add_test(relink_gpu GPU SOURCES gpu_test.cpp LIBRARIES relink_internals)
lanemalloc_embed_ptx(relink_gpu stock_ptx kernels.cu)
lanemalloc_embed_ptx(relink_gpu bounded_ptx kernels.cu OPTIONS -DWITH_FEW_REGISTERS)
lanemalloc_embed_ptx(relink_gpu extended_ptx kernels.cu
  OPTIONS -DWITH_WHOLE_FAMILY -rdc=true -diag-suppress=20039)
lanemalloc_embed_ptx(relink_gpu stock_fat_binary kernels.cu WITH_MACHINE_CODE)
lanemalloc_embed_ptx(relink_gpu parity_ptx ../parity/scenes.cu)
lanemalloc_compile_image(older kernels.cu -fatbin -arch=sm_75)
lanemalloc_embed_file(relink_gpu older_fat_binary ${older})

add_executable(bind_file bind_file.cpp)
target_link_libraries(bind_file PRIVATE relink_internals)
add_test(NAME relink.architectures COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-architectures
  $<TARGET_FILE:bind_file> ${CMAKE_CUDA_COMPILER})
# .ci/packages.sh puts that toolkit there.
add_test(NAME relink.architectures_cuda12 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-architectures
  $<TARGET_FILE:bind_file> ${PROJECT_BINARY_DIR}/../cuda12/bin/nvcc)
add_test(NAME relink.inlined_sites COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-inlined-sites
  $<TARGET_FILE:bind_file> ${CMAKE_CUDA_COMPILER})
set_tests_properties(relink.architectures relink.architectures_cuda12 relink.inlined_sites
  PROPERTIES LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 300)
