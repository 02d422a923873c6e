# The reader of PTX, which needs no CUDA.
add_library(lanemalloc_ptx OBJECT EXCLUDE_FROM_ALL ptx.cpp)
target_include_directories(lanemalloc_ptx PRIVATE ${PROJECT_SOURCE_DIR}/integrations)
lanemalloc_hide_symbols(lanemalloc_ptx)

if(NOT LANEMALLOC_HAS_CUDA)
  return()
endif()

add_library(lanemalloc_relink STATIC
  handle.cpp
  link.cpp
  load_module.cpp
  $<TARGET_OBJECTS:lanemalloc_ptx>
  $<TARGET_OBJECTS:lanemalloc_attach>)
add_library(lanemalloc::relink ALIAS lanemalloc_relink)

# From sm_90 on the allocator has cheaper instructions, which older PTX cannot hold.
lanemalloc_embed_ptx(lanemalloc_relink allocator_ptx allocator.cu OPTIONS -rdc=true)
lanemalloc_embed_ptx(lanemalloc_relink allocator_ptx_90 allocator.cu FROM 90 OPTIONS -rdc=true)

target_include_directories(lanemalloc_relink SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_include_directories(lanemalloc_relink PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
target_link_libraries(lanemalloc_relink PUBLIC lanemalloc PRIVATE ${CMAKE_DL_LIBS})
lanemalloc_hide_symbols(lanemalloc_relink)
set_target_properties(lanemalloc_relink PROPERTIES EXPORT_NAME relink)

# A subproject builds it only for a target that links it.
if(NOT LANEMALLOC_INSTALL)
  set_target_properties(lanemalloc_relink PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
