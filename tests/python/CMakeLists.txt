# The wheel is built as pip builds it for a user, and tested as installed.

# .ci/packages.sh puts that environment there.
set(python ${PROJECT_BINARY_DIR}/../python/bin/python)
if(NOT LANEMALLOC_HAS_CUDA OR NOT LANEMALLOC_BUILD_CLI OR NOT EXISTS ${python})
  lanemalloc_add_skipped_test(python "it needs nvcc, and the environment that ./dev test makes")
  return()
endif()

set(kit ${PROJECT_BINARY_DIR}/gpu-tests/python-kit)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/cmake/* ${PROJECT_SOURCE_DIR}/include/* ${PROJECT_SOURCE_DIR}/integrations/*
  ${PROJECT_SOURCE_DIR}/python/* ${PROJECT_SOURCE_DIR}/src/* ${PROJECT_SOURCE_DIR}/tools/*)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_custom_command(OUTPUT wheel.stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${kit}/wheel
  COMMAND ${python} -m pip wheel --quiet --no-build-isolation --no-deps --no-index
    --config-settings=build-dir=${CMAKE_CURRENT_BINARY_DIR}/wheel
    --config-settings=cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON
    --config-settings=cmake.define.CMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER}
    --wheel-dir ${kit}/wheel ${PROJECT_SOURCE_DIR}
  COMMAND ${CMAKE_COMMAND} -E touch wheel.stamp
  DEPENDS ${sources} ${PROJECT_SOURCE_DIR}/CMakeLists.txt ${PROJECT_SOURCE_DIR}/pyproject.toml
  COMMENT "Building the wheel"
  VERBATIM)
add_custom_target(python_kit ALL
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${kit}/gpu ${kit}/examples
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR} ${kit}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/examples/python ${kit}/examples
  DEPENDS wheel.stamp)

add_library(fake_card MODULE fake_card.cpp)
target_include_directories(fake_card PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fake_card PRIVATE library_internals fake_cuda)

add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-tests ${python} ${kit}/wheel cpu)
set_tests_properties(python PROPERTIES LABELS cpu TIMEOUT 600 ENVIRONMENT
  "FAKE_CARD=$<TARGET_FILE:fake_card>;SAMPLES=${PROJECT_SOURCE_DIR}/tests/integrations/relink/samples")

# CuPy, Numba, cuda.core, PyTorch and pytest come from the `python3` of the machine with the GPU.
lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/python
  "kit=$(dirname \"$0\")/python-kit\nnvidia-smi -L >/dev/null 2>&1 || [ -n \"$LANEMALLOC_TEST_REQUIRE_GPU\" ] || exit 77
exec \"$kit/run-tests\" python3 \"$kit/wheel\" gpu")
add_test(NAME python_gpu COMMAND ${PROJECT_BINARY_DIR}/gpu-tests/python)
set_tests_properties(python_gpu PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77 TIMEOUT 900)
