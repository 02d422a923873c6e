# The device headers must compile where there is no standard library. No sanitizer takes part.
if(LANEMALLOC_SANITIZE)
  return()
endif()

if(LANEMALLOC_CLANG)
  add_test(NAME freestanding.clang_nvptx64
    COMMAND ${LANEMALLOC_CLANG} --target=nvptx64-nvidia-cuda -march=sm_90 --cuda-feature=+ptx80
      -std=c++17 -ffreestanding -nostdinc -fno-exceptions -O2 -Wall -Wextra -Werror
      -I${PROJECT_SOURCE_DIR}/include -S ${CMAKE_CURRENT_SOURCE_DIR}/every_call.cpp -o -)
  # The PTX must hold the allocator, and must leave no function for a library to supply.
  set_tests_properties(freestanding.clang_nvptx64 PROPERTIES
    PASS_REGULAR_EXPRESSION "atom\\."
    FAIL_REGULAR_EXPRESSION "\\.extern \\.func;error:"
    TIMEOUT 120)
else()
  lanemalloc_add_skipped_test(freestanding.clang_nvptx64 "clang 22 was not found")
endif()

if(TARGET CUDA::nvrtc)
  lanemalloc_add_test(nvrtc_test SOURCES nvrtc_test.cpp LIBRARIES CUDA::nvrtc)
  target_compile_definitions(nvrtc_test PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
else()
  lanemalloc_add_skipped_test(nvrtc_test "NVRTC was not found")
endif()
