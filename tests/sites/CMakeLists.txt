# Reports of where blocks come from, exit statuses and profiles, in whole programs.
lanemalloc_add_test(timeline SOURCES timeline_test.cpp LIBRARIES library_internals)
if(NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

function(fill_kit kit)
  configure_file(check ${kit}/check COPYONLY)
  configure_file(scenes.cuh ${kit}/scenes.cuh COPYONLY)
endfunction()

set(kit ${CMAKE_CURRENT_BINARY_DIR}/kit)
fill_kit(${kit})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin/lanemalloc ${kit}/lanemalloc SYMBOLIC)
add_executable(sites_host on_cpu.cpp)
target_compile_definitions(sites_host PRIVATE WITH_HEAP_REF DEVICE=lanemalloc::host_device)
target_compile_options(sites_host PRIVATE -g -O1)
target_link_libraries(sites_host PRIVATE lanemalloc)
set_target_properties(sites_host PROPERTIES
  OUTPUT_NAME host RUNTIME_OUTPUT_DIRECTORY ${kit} UNITY_BUILD OFF)
add_test(NAME sites COMMAND ${kit}/check host)
set_tests_properties(sites PROPERTIES LABELS cpu TIMEOUT 300)
if(NOT LANEMALLOC_HAS_CUDA)
  return()
endif()

set(kit ${PROJECT_BINARY_DIR}/gpu-tests/sites-kit)
fill_kit(${kit})
foreach(route stock flags growing rdc debug inline heap_ref)
  add_executable(sites_${route} on_gpu.cu)
  target_compile_options(sites_${route} PRIVATE $<IF:$<STREQUAL:${route},debug>,-G,-lineinfo>)
  set_target_properties(sites_${route} PROPERTIES OUTPUT_NAME ${route}
    RUNTIME_OUTPUT_DIRECTORY ${kit} CUDA_ARCHITECTURES ${LANEMALLOC_TEST_SM}-real)
endforeach()
target_link_libraries(sites_flags PRIVATE lanemalloc::override)
target_link_libraries(sites_growing PRIVATE lanemalloc::override)
target_compile_definitions(sites_growing PRIVATE WITH_REALLOC)
target_link_libraries(sites_inline PRIVATE lanemalloc::override_inline)
target_link_libraries(sites_heap_ref PRIVATE lanemalloc)
target_compile_definitions(sites_heap_ref PRIVATE WITH_HEAP_REF DEVICE=0)
set_target_properties(sites_rdc PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
add_dependencies(sites_stock run_gpu_prefix)

lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/sites
  "exec \"$(dirname \"$0\")/sites-kit/check\" gpu")
add_test(NAME sites_gpu COMMAND ${kit}/check gpu)
set_tests_properties(sites_gpu PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77 TIMEOUT 300)
