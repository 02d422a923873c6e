# Not LANEMALLOC_AMD_COMPILER, which sanitizer builds lack.
if(NOT LANEMALLOC_CLANG OR NOT LANEMALLOC_LLD)
  lanemalloc_add_skipped_test(hsa "clang 22 or lld 22 was not found")
  return()
endif()

set(sample ${CMAKE_CURRENT_BINARY_DIR}/kernels.hsaco)
add_custom_command(OUTPUT ${sample}
  COMMAND ${LANEMALLOC_CLANG} --target=amdgcn-amd-amdhsa -mcpu=gfx942 -mcode-object-version=5 -O1
    -nogpulib -nostdlib --ld-path=${LANEMALLOC_LLD} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ll
    -o ${sample}
  DEPENDS kernels.ll
  VERBATIM)
add_custom_target(hsa_sample DEPENDS ${sample})

add_executable(hsa_damaged_code damaged_code.cpp)
target_link_libraries(hsa_damaged_code PRIVATE library_internals)
add_dependencies(hsa_damaged_code hsa_sample)
add_test(NAME hsa.damaged_code COMMAND hsa_damaged_code ${sample})
set_tests_properties(hsa.damaged_code PROPERTIES LABELS cpu TIMEOUT 120)

# The last is where .ci/packages.sh puts them.
find_path(LANEMALLOC_HSA_INCLUDE_DIR hsa/hsa_ext_amd.h
  HINTS ENV ROCM_PATH /opt/rocm ${PROJECT_BINARY_DIR}/../rocr PATH_SUFFIXES include)
if(LANEMALLOC_HSA_INCLUDE_DIR)
  file(STRINGS ${LANEMALLOC_HSA_INCLUDE_DIR}/hsa/hsa_ext_amd.h maps_memory
    REGEX hsa_amd_vmem_map LIMIT_COUNT 1)
endif()
if(NOT maps_memory)
  unset(LANEMALLOC_HSA_INCLUDE_DIR CACHE)
  lanemalloc_add_skipped_test(hsa "the headers of ROCr 6.0 or later were not found")
  return()
endif()
# The library must have its kernel for the fake GPUs.
if(NOT LANEMALLOC_HAS_AMD OR NOT gfx942 IN_LIST LANEMALLOC_AMD_ARCHITECTURES
    OR NOT gfx1030 IN_LIST LANEMALLOC_AMD_ARCHITECTURES)
  lanemalloc_add_skipped_test(hsa "built without code for gfx942 and gfx1030")
  return()
endif()

# As with the fake CUDA driver, a program that links one of these never meets the real library.
function(lanemalloc_add_fake_library target name version)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake-runtime)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_link_options(${target} INTERFACE LINKER:--disable-new-dtags)
endfunction()

lanemalloc_add_fake_library(fake_hsa hsa-runtime64 1
  double/agents.cpp double/code.cpp double/control.cpp double/memory.cpp double/packet_watch.cpp
  double/queues.cpp)
target_include_directories(fake_hsa SYSTEM PUBLIC ${LANEMALLOC_HSA_INCLUDE_DIR})
target_link_libraries(fake_hsa PRIVATE Threads::Threads)

lanemalloc_add_test(hsa
  SOURCES declarations.cpp heap_test.cpp launch_test.cpp memory_rules_test.cpp
    packet_rules_test.cpp sweep_test.cpp
  LIBRARIES library_internals fake_hsa)
target_compile_definitions(hsa PRIVATE SAMPLE_CODE_OBJECT="${sample}")
add_dependencies(hsa hsa_sample)

if(TARGET lanemalloc::hip)
  lanemalloc_add_fake_library(fake_hip amdhip64 6 fake_hip.cpp fake_hip_launches.cpp)
  target_include_directories(fake_hip SYSTEM PUBLIC ${LANEMALLOC_HIP_INCLUDE_DIR})
  target_compile_definitions(fake_hip PUBLIC __HIP_PLATFORM_AMD__)
  target_sources(hsa PRIVATE drop_in_test.cpp hip_test.cpp)
  target_link_libraries(hsa PRIVATE lanemalloc::hip fake_hip)
else()
  lanemalloc_add_skipped_test(hsa.beside_hip "HIP's headers were not found")
endif()

if(TARGET standalone_kit)
  set(kit ${PROJECT_BINARY_DIR}/gpu-tests/standalone-kit)
  set(image ${kit}/scenes.gfx942)
  add_library(hsa_program_twin MODULE program_twin.cpp)
  target_include_directories(hsa_program_twin PRIVATE ${PROJECT_SOURCE_DIR}/integrations)
  target_link_libraries(hsa_program_twin PRIVATE library_internals fake_hsa)
  add_test(NAME hsa.exec COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-exec
    ${kit} $<TARGET_FILE:hsa_program_twin> ${image})
  set_tests_properties(hsa.exec PROPERTIES LABELS cpu TIMEOUT 300)
endif()
