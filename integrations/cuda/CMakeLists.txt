if(NOT LANEMALLOC_HAS_CUDA)
  return()
endif()

# The driver's hooks, and the three ways of starting them. A binary takes only the way that it names.
add_library(lanemalloc_cuda STATIC
  attachments.cpp
  callers.cpp
  context_hooks.cpp
  device_heap.cpp
  drop_in.cpp
  handle_writer.cpp
  hooked_driver.cpp
  install_hooks.cpp
  interpose.cpp
  late_code.cpp
  launch_hooks.cpp
  load_hooks.cpp
  load_module.cpp
  memory_hooks.cpp
  memory_map.cpp
  notices.cpp
  pools.cpp
  shared_heap.cpp
  stack_limit.cpp
  stand_aside.cpp
  stream_hooks.cpp
  $<TARGET_OBJECTS:lanemalloc_attach>
  $<TARGET_OBJECTS:lanemalloc_cache>
  $<TARGET_OBJECTS:lanemalloc_images>
  $<TARGET_OBJECTS:lanemalloc_relinker>
  ${LANEMALLOC_DECOMPRESSORS})
add_dependencies(lanemalloc_cuda lanemalloc_decompressors)

# Only CUDA's headers: the driver is opened at run time, and each binary links its own runtime.
target_include_directories(lanemalloc_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_include_directories(lanemalloc_cuda PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
target_link_libraries(lanemalloc_cuda PUBLIC lanemalloc PRIVATE ${CMAKE_DL_LIBS})
lanemalloc_hide_symbols(lanemalloc_cuda)
lanemalloc_put_beside_library(lanemalloc_cuda)
set_target_properties(lanemalloc_cuda PROPERTIES EXPORT_NAME relink)
add_library(lanemalloc::relink ALIAS lanemalloc_cuda)

add_library(lanemalloc_override INTERFACE)
target_link_libraries(lanemalloc_override INTERFACE lanemalloc_cuda)
target_compile_options(lanemalloc_override INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-include lanemalloc/override/drop_in.hpp>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,Clang>:-fcheck-new>")
target_link_options(lanemalloc_override INTERFACE
  "$<HOST_LINK:LINKER:--undefined=lanemalloc_drop_in>")

add_library(lanemalloc_override_inline INTERFACE)
target_link_libraries(lanemalloc_override_inline INTERFACE lanemalloc_override)
target_compile_definitions(lanemalloc_override_inline INTERFACE LANEMALLOC_INLINE_DROP_IN)

foreach(name override override_inline)
  add_library(lanemalloc::${name} ALIAS lanemalloc_${name})
  set_target_properties(lanemalloc_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()

# A subproject builds it only for a target that links it.
if(NOT LANEMALLOC_INSTALL)
  set_target_properties(lanemalloc_cuda PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
