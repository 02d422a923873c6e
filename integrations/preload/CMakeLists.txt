# The library that `lanemalloc run` preloads into a program.

# It is loaded into programs that have their own versions of these, so it takes static copies.
find_path(LANEMALLOC_ZSTD_INCLUDE zstd.h REQUIRED)
find_path(LANEMALLOC_LZ4_INCLUDE lz4.h REQUIRED)
find_library(LANEMALLOC_ZSTD NAMES libzstd.a zstd REQUIRED)
find_library(LANEMALLOC_LZ4 NAMES liblz4.a lz4 REQUIRED)

# The part that reads foreign bytes and files. It needs no CUDA, so the sanitizers see it.
add_library(lanemalloc_images STATIC
  cubin.cpp fat_binary.cpp module_image.cpp origin.cpp)
target_include_directories(lanemalloc_images PUBLIC ${PROJECT_SOURCE_DIR}/integrations)
target_include_directories(lanemalloc_images SYSTEM PUBLIC
  ${LANEMALLOC_ZSTD_INCLUDE} ${LANEMALLOC_LZ4_INCLUDE})
target_link_libraries(lanemalloc_images PRIVATE lanemalloc_ptx PUBLIC lanemalloc_cache ${LANEMALLOC_ZSTD} ${LANEMALLOC_LZ4})
set_target_properties(lanemalloc_images PROPERTIES POSITION_INDEPENDENT_CODE ON)

if(NOT LANEMALLOC_HAS_CUDA)
  return()
endif()

add_library(lanemalloc_preload MODULE
  attachments.cpp
  context_hooks.cpp
  launch_hooks.cpp
  link_hooks.cpp
  load_hooks.cpp
  lookup.cpp
  memory_hooks.cpp
  notices.cpp
  relinker.cpp)
target_include_directories(lanemalloc_preload PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(lanemalloc_preload SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(lanemalloc_preload PRIVATE LANEMALLOC_VERSION="${PROJECT_VERSION}")
target_link_libraries(lanemalloc_preload PRIVATE lanemalloc_images lanemalloc_relink)
lanemalloc_put_beside_library(lanemalloc_preload)
set_source_files_properties(lookup.cpp PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls")

# The system's C++ runtime would take the place of a newer one that the program brings along.
target_link_options(lanemalloc_preload PRIVATE
  -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--wrap=dlsym,-Bsymbolic,--no-undefined,--gc-sections)
set_target_properties(lanemalloc_preload PROPERTIES
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
