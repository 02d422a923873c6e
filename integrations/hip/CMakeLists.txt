# The host's side of the drop-in for HIP. It has not run on AMD hardware.
find_path(LANEMALLOC_HIP_INCLUDE_DIR hip/hip_runtime_api.h
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(NOT LANEMALLOC_HIP_INCLUDE_DIR)
  message(STATUS "lanemalloc: building without HIP's headers")
  return()
endif()
include(wrapped_functions.cmake)

# Only the headers of HIP's runtime: each binary links the library for itself.
add_library(lanemalloc_hip STATIC
  hip_attach.cpp
  hip_copies.cpp
  hip_slot_writer.cpp
  hip_wrappers.cpp
  $<TARGET_OBJECTS:lanemalloc_attach>
  $<TARGET_OBJECTS:lanemalloc_slots>)
add_library(lanemalloc::hip ALIAS lanemalloc_hip)
target_include_directories(lanemalloc_hip SYSTEM PRIVATE ${LANEMALLOC_HIP_INCLUDE_DIR})
target_include_directories(lanemalloc_hip PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
target_compile_definitions(lanemalloc_hip PRIVATE __HIP_PLATFORM_AMD__)
target_link_libraries(lanemalloc_hip PUBLIC lanemalloc PRIVATE ${CMAKE_DL_LIBS})
lanemalloc_hide_symbols(lanemalloc_hip)

lanemalloc_put_beside_library(lanemalloc_hip)
set_target_properties(lanemalloc_hip PROPERTIES EXPORT_NAME hip)

# hip::device has clang compile a target's C++ sources as HIP. For others the header is empty.
set(may_be_hip "$<OR:$<COMPILE_LANGUAGE:HIP>,$<COMPILE_LANG_AND_ID:CXX,Clang>>")
target_compile_options(lanemalloc_hip INTERFACE
  "$<${may_be_hip}:SHELL:-fcheck-new -include lanemalloc/override/clang.hpp>")
foreach(function IN LISTS lanemalloc_wrapped_hip_functions)
  target_link_options(lanemalloc_hip INTERFACE "$<HOST_LINK:LINKER:--wrap=${function}>")
endforeach()

if(LANEMALLOC_INSTALL)
  install(TARGETS lanemalloc_hip EXPORT lanemalloc-targets)
else()
  # A subproject builds it only for a target that links it.
  set_target_properties(lanemalloc_hip PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
