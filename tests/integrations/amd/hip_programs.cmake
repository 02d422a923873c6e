# Sets `has_hip`, and says how to build test programs with HIP. CMake's own HIP language wants a
# whole ROCm installation, and these need only its parts.
set(rocm ENV ROCM_PATH /opt/rocm)
find_library(LANEMALLOC_HIP_LIBRARY amdhip64 HINTS ${rocm} PATH_SUFFIXES lib)
find_path(LANEMALLOC_HIP_BITCODE_DIR ockl.bc
  HINTS ${rocm} PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} PATH_SUFFIXES amdgcn/bitcode)
set(has_hip OFF)
if(NOT TARGET lanemalloc_hip OR NOT TARGET lanemalloc_cli OR NOT LANEMALLOC_HIP_LIBRARY
    OR NOT LANEMALLOC_HIP_BITCODE_DIR OR NOT EXISTS ${llvm}/clang-offload-bundler)
  return()
endif()
set(has_hip ON)

set(suite ${PROJECT_BINARY_DIR}/amd-tests)
file(MAKE_DIRECTORY ${suite})
list(GET LANEMALLOC_AMD_ARCHITECTURES 0 suite_gpu)

cmake_path(GET LANEMALLOC_HIP_INCLUDE_DIR PARENT_PATH hip_root)
set(hip_compiler ${LANEMALLOC_AMD_COMPILER} -O2 -mcode-object-version=5 --rocm-path=${hip_root}
  --rocm-device-lib-path=${LANEMALLOC_HIP_BITCODE_DIR}
  -include ${CMAKE_CURRENT_LIST_DIR}/wave_size.h)
# Debian 12's device library is older than gfx942. Its general part, with ROCm's heap, is enough.
if(NOT EXISTS ${LANEMALLOC_HIP_BITCODE_DIR}/oclc_isa_version_942.bc)
  list(APPEND hip_compiler --hip-device-lib=ockl.bc --hip-device-lib=oclc_abi_version_500.bc)
endif()

# A GoogleTest program in amd-tests/, for the first of the architectures. `source` is a CUDA test.
function(lanemalloc_add_hip_test name source)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set(directories ${CMAKE_CURRENT_SOURCE_DIR}/as_hip
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  list(TRANSFORM directories PREPEND -I OUTPUT_VARIABLE includes)
  get_target_property(gtest_directories GTest::gtest INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM gtest_directories PREPEND -idirafter)
  add_custom_command(OUTPUT ${object}
    COMMAND ${hip_compiler} -Xarch_host -O0 --offload-arch=${suite_gpu} -std=c++20 -fPIC
      -DLANEMALLOC_TEST_ON_AMD ${includes} ${gtest_directories}
      -Wno-unused-value -Wno-unused-result -Wno-deprecated-volatile
      -MD -MF ${object}.d -x hip -c ${PROJECT_SOURCE_DIR}/tests/${source} -o ${object}
    DEPENDS ${PROJECT_SOURCE_DIR}/tests/${source}
    DEPFILE ${object}.d
    VERBATIM)
  add_executable(${name} EXCLUDE_FROM_ALL ${object})
  target_include_directories(${name} PRIVATE ${directories})
  target_compile_definitions(${name} PRIVATE LANEMALLOC_TEST_ON_AMD)
  target_link_libraries(${name} PRIVATE
    lanemalloc GTest::gmock GTest::gtest_main ${LANEMALLOC_HIP_LIBRARY} ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE CXX EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY $<1:${suite}>)
endfunction()
