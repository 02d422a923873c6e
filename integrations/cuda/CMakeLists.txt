if(NOT LANEMALLOC_HAS_CUDA)
  return()
endif()
include(wrapped_functions.cmake)

add_library(lanemalloc_override STATIC
  attach.cpp
  cuda_slot_writer.cpp
  device_heap.cpp
  device_wrappers.cpp
  launch_wrappers.cpp
  memory_wrappers.cpp
  $<TARGET_OBJECTS:lanemalloc_attach>
  $<TARGET_OBJECTS:lanemalloc_slots>)
add_library(lanemalloc::override ALIAS lanemalloc_override)

# Only the headers of CUDA's runtime: each binary calls the runtime that it links for itself.
target_include_directories(lanemalloc_override SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_include_directories(lanemalloc_override PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanemalloc_override PUBLIC lanemalloc PRIVATE ${CMAKE_DL_LIBS})

# A binary that bound to another's copy of this library would reach the wrong CUDA runtime.
lanemalloc_hide_symbols(lanemalloc_override)
lanemalloc_put_beside_library(lanemalloc_override)
set_target_properties(lanemalloc_override PROPERTIES EXPORT_NAME override)

target_compile_options(lanemalloc_override INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--pre-include=lanemalloc/override/nvcc.hpp>")
foreach(function IN LISTS lanemalloc_wrapped_functions)
  target_link_options(lanemalloc_override INTERFACE "$<HOST_LINK:LINKER:--wrap=${function}>")
endforeach()
