if(NOT LANEMALLOC_BUILD_CLI)
  return()
endif()
find_program(LANEMALLOC_LLVM_LINK NAMES llvm-link-22)
if(NOT LANEMALLOC_CLANG OR NOT LANEMALLOC_LLVM_LINK)
  lanemalloc_add_skipped_test(standalone "clang 22 or llvm 22 was not found")
  return()
endif()

enable_language(C)

# All that `check` needs is in one directory, which can be copied to the machine that has the GPU.
set(kit ${PROJECT_BINARY_DIR}/gpu-tests/standalone-kit)
set(sources ${CMAKE_CURRENT_SOURCE_DIR})

add_library(standalone_handlers MODULE handlers.cpp)
target_include_directories(standalone_handlers PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_executable(standalone_reference programs/library.c)
target_compile_options(standalone_reference PRIVATE -w -fno-builtin -fno-sanitize=all)
target_link_options(standalone_reference PRIVATE -fno-sanitize=all)
set_target_properties(standalone_handlers standalone_reference PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY $<1:${kit}>
  RUNTIME_OUTPUT_DIRECTORY $<1:${kit}>)

add_custom_command(OUTPUT ${kit}/lanemalloc ${kit}/check ${kit}/expect.sh
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:lanemalloc_cli> ${sources}/check
    ${sources}/../../support/expect.sh ${kit}
  DEPENDS lanemalloc_cli check ../../support/expect.sh)
set(files ${kit}/lanemalloc ${kit}/check ${kit}/expect.sh)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/include/* ${PROJECT_SOURCE_DIR}/integrations/standalone/*)
set(targets host)
if(NOT LANEMALLOC_SANITIZE)
  list(APPEND targets gpu)
  lanemalloc_write_script(${PROJECT_BINARY_DIR}/gpu-tests/standalone_gpu
    "exec \"$(dirname \"$0\")/standalone-kit/check\" gpu")
endif()

# Any later GPU runs the image's PTX.
set(host_architecture host)
set(gpu_architecture sm_75)
if(CMAKE_CUDA_ARCHITECTURES MATCHES "^[0-9]+")
  set(gpu_architecture sm_${CMAKE_MATCH_0})
endif()

# Adds rules for the images of the sources that follow, and their paths to the variable `list`.
function(lanemalloc_add_images list target architecture)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM name)
    add_custom_command(OUTPUT ${kit}/${name}.${target}
      COMMAND lanemalloc_cli cc ${source} -Wall -Wextra -Werror --arch ${architecture}
        -o ${kit}/${name}.${target}
      DEPENDS lanemalloc_cli ${source} programs/handled.hpp ${headers}
      VERBATIM)
    list(APPEND ${list} ${kit}/${name}.${target})
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()
set(scenes ${sources}/programs/scenes.cpp)
set(others ${sources}/programs/library.c ${PROJECT_SOURCE_DIR}/examples/standalone.cpp)

# tests/integrations/amd inspects the first, and runs them all where there is such a GPU.
if(LANEMALLOC_HAS_AMD AND LANEMALLOC_LLD)
  foreach(architecture IN LISTS LANEMALLOC_AMD_ARCHITECTURES)
    lanemalloc_add_images(files ${architecture} ${architecture} ${scenes})
    lanemalloc_add_images(amd_files ${architecture} ${architecture} ${others})
  endforeach()
  add_custom_target(standalone_amd_images DEPENDS ${amd_files})
  add_dependencies(standalone_amd_images standalone_kit)
endif()

foreach(target IN LISTS targets)
  lanemalloc_add_images(files ${target} ${${target}_architecture} ${scenes} ${others})
  add_test(NAME standalone.exec_on_${target} COMMAND ${kit}/check ${target})
  set_tests_properties(standalone.exec_on_${target} PROPERTIES
    LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
add_custom_target(standalone_kit ALL DEPENDS ${files} standalone_handlers standalone_reference)

if(NOT LANEMALLOC_SANITIZE)
  set_tests_properties(standalone.exec_on_gpu PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
endif()
add_test(NAME standalone.cc COMMAND ${sources}/check-cc $<TARGET_FILE:lanemalloc_cli>)
set_tests_properties(standalone.cc PROPERTIES LABELS cpu TIMEOUT 300)
