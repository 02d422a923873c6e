# What can be checked of the code for AMD GPUs without one, and the suite for those who have one.
if(NOT LANEMALLOC_HAS_AMD)
  lanemalloc_add_skipped_test(amd "built without code for AMD GPUs")
  return()
endif()
file(REAL_PATH ${LANEMALLOC_AMD_COMPILER} llvm)
cmake_path(GET llvm PARENT_PATH llvm)

add_test(NAME amd.operations
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-operations ${LANEMALLOC_AMD_COMPILER})
set_tests_properties(amd.operations PROPERTIES LABELS cpu TIMEOUT 120)

# In `file`, ARCHITECTURE stands for each of them.
function(lanemalloc_inspect_code_objects kind file)
  foreach(architecture IN LISTS LANEMALLOC_AMD_ARCHITECTURES)
    string(REPLACE ARCHITECTURE ${architecture} inspected ${file})
    add_test(NAME amd.${kind}.${architecture}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/inspect ${llvm} ${kind} ${inspected} ${architecture})
    set_tests_properties(amd.${kind}.${architecture} PROPERTIES LABELS cpu TIMEOUT 120)
  endforeach()
endfunction()

lanemalloc_inspect_code_objects(maintenance
  ${PROJECT_BINARY_DIR}/src/maintenance_code_objects.ARCHITECTURE.hsaco)
if(TARGET standalone_amd_images)
  lanemalloc_inspect_code_objects(program
    ${PROJECT_BINARY_DIR}/gpu-tests/standalone-kit/scenes.ARCHITECTURE)
endif()

include(hip_programs.cmake)
if(NOT has_hip)
  lanemalloc_add_skipped_test(amd.hip "HIP's headers, its runtime or its device library is missing")
  return()
endif()

# The drop-in, as its users build it.
set(drop_in ${suite}/drop_in)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*)
list(TRANSFORM LANEMALLOC_AMD_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE every_gpu)
cmake_path(GET LANEMALLOC_HIP_LIBRARY PARENT_PATH hip_libraries)
add_custom_command(OUTPUT ${drop_in}
  COMMAND sh -c "\"$@\" $(\"$0\" flags --for hip)" $<TARGET_FILE:lanemalloc_cli>
    ${hip_compiler} ${every_gpu} -std=c++17 -Wall -Wextra -Werror -Wl,-rpath,${hip_libraries}
    ${CMAKE_CURRENT_SOURCE_DIR}/drop_in.hip -o ${drop_in}
  DEPENDS lanemalloc_cli lanemalloc_hip lanemalloc drop_in.hip ${headers}
  VERBATIM)
add_custom_target(amd_drop_in ALL DEPENDS ${drop_in})
lanemalloc_inspect_code_objects(hip ${drop_in})
add_test(NAME amd.drop_in COMMAND ${drop_in})
set_tests_properties(amd.drop_in PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77 TIMEOUT 300)

add_test(NAME amd.failed_new
  COMMAND sh -c "\"$@\" $(\"$0\" flags --for hip) | grep -owE '77000[1-4]' | sort -u | wc -l | grep -x 4"
    $<TARGET_FILE:lanemalloc_cli> ${hip_compiler} --offload-arch=${suite_gpu} -std=c++17
    -DLANEMALLOC_TEST_WITH_CLANG --offload-device-only -S -emit-llvm -o -
    -x hip ${PROJECT_SOURCE_DIR}/tests/integrations/cuda/matrix/failed_new.cu)
set_tests_properties(amd.failed_new PROPERTIES LABELS cpu TIMEOUT 120)

# The explicit API. Only the first of these is part of `all`, since each takes long to compile.
lanemalloc_add_hip_test(conformance_amd core/conformance/cuda_test.cu)
set_target_properties(conformance_amd PROPERTIES EXCLUDE_FROM_ALL OFF)
add_test(NAME amd.conformance COMMAND conformance_amd --gtest_brief=1)
set_tests_properties(amd.conformance PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_REGULAR_EXPRESSION "PASSED +. 0 tests.*SKIPPED" TIMEOUT 600)

lanemalloc_add_hip_test(channel_amd core/unit/gpu_channel_test.cu)
lanemalloc_add_hip_test(host_calls_amd host_calls/cuda_test.cu)
lanemalloc_add_hip_test(endurance_amd core/endurance/cuda_test.cu)
lanemalloc_add_hip_test(diagnostics_amd diagnostics/cuda_kernels.cu)
get_target_property(diagnostics_sources diagnostics_suite SOURCES)
list(TRANSFORM diagnostics_sources PREPEND ${PROJECT_SOURCE_DIR}/tests/diagnostics/)
find_package(nlohmann_json REQUIRED)
target_sources(diagnostics_amd PRIVATE ${diagnostics_sources})
target_link_libraries(diagnostics_amd PRIVATE nlohmann_json::nlohmann_json)

add_custom_target(amd_tests)
add_dependencies(amd_tests
  amd_drop_in conformance_amd channel_amd host_calls_amd endurance_amd diagnostics_amd)
if(TARGET standalone_amd_images)
  add_dependencies(amd_tests standalone_amd_images)
  lanemalloc_write_script(${suite}/standalone_amd
    "exec \"$(dirname \"$0\")/../gpu-tests/standalone-kit/check\" ${suite_gpu}")
endif()
