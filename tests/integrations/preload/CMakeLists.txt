if(NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

add_subdirectory(gpu)
add_compile_definitions(SAMPLE_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/samples")

lanemalloc_add_test(preload_images SOURCES cache_test.cpp image_test.cpp LIBRARIES lanemalloc_images)

if(LANEMALLOC_CLANG)
  execute_process(COMMAND ${LANEMALLOC_CLANG} --print-resource-dir
    OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(GLOB_RECURSE libfuzzer ${resources}/lib/libclang_rt.fuzzer*.a)
endif()
if(libfuzzer AND NOT LANEMALLOC_SANITIZE)
  add_test(NAME preload_images.fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz -seed=1 -runs=20000)
  set_tests_properties(preload_images.fuzz PROPERTIES
    LABELS cpu TIMEOUT 300 ENVIRONMENT CLANG=${LANEMALLOC_CLANG})
elseif(NOT libfuzzer)
  lanemalloc_add_skipped_test(preload_images.fuzz "clang 22 or its libFuzzer was not found")
endif()

if(LANEMALLOC_HAS_CUDA)
  lanemalloc_add_test(preload SOURCES attaching_test.cpp loading_test.cpp LIBRARIES fake_cuda)
  target_include_directories(preload SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_include_directories(preload PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(preload PRIVATE PRELOAD_PATH="$<TARGET_FILE:lanemalloc_preload>")
  add_dependencies(preload lanemalloc_preload)
endif()
