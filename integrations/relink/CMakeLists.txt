if(NOT LANEMALLOC_HAS_CUDA AND NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

function(lanemalloc_add_relink_objects name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${name} PUBLIC
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
  lanemalloc_hide_symbols(${name})
endfunction()

# What reads and edits foreign bytes. It needs no CUDA, so the sanitizers see it.
lanemalloc_add_relink_objects(lanemalloc_images
  audit.cpp bind.cpp cubin.cpp cubin_editor.cpp fat_binary.cpp function_table.cpp graft.cpp
  handle_variable.cpp line_table.cpp module_image.cpp ptx.cpp stamps.cpp tail_calls.cpp
  yields.cpp)

# One object file, in which zstd and LZ4 are local: see decompress.hpp.
find_path(LANEMALLOC_ZSTD_INCLUDE zstd.h REQUIRED)
find_path(LANEMALLOC_LZ4_INCLUDE lz4.h REQUIRED)
find_library(LANEMALLOC_ZSTD libzstd.a REQUIRED)
find_library(LANEMALLOC_LZ4 liblz4.a REQUIRED)
lanemalloc_add_relink_objects(lanemalloc_decompress decompress.cpp)
target_include_directories(lanemalloc_decompress SYSTEM PRIVATE
  ${LANEMALLOC_ZSTD_INCLUDE} ${LANEMALLOC_LZ4_INCLUDE})
set_target_properties(lanemalloc_decompress PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
set(sealed ${CMAKE_CURRENT_BINARY_DIR}/decompressors.o)
add_custom_command(OUTPUT ${sealed}
  COMMAND ${CMAKE_LINKER} --relocatable $<TARGET_OBJECTS:lanemalloc_decompress> ${LANEMALLOC_ZSTD}
    ${LANEMALLOC_LZ4} -o ${sealed}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=lanemalloc_* ${sealed}
  DEPENDS lanemalloc_decompress $<TARGET_OBJECTS:lanemalloc_decompress>
  VERBATIM)
add_custom_target(lanemalloc_decompressors DEPENDS ${sealed})
set(LANEMALLOC_DECOMPRESSORS ${sealed} PARENT_SCOPE)

if(NOT LANEMALLOC_HAS_CUDA)
  return()
endif()

lanemalloc_add_relink_objects(lanemalloc_relinker
  allocator_code.cpp compile.cpp link.cpp relinker.cpp)
target_include_directories(lanemalloc_relinker SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

# By default there is code for every GPU that the toolkit and the allocator support, whatever this
# build is for. sm_86 and sm_89 run that of sm_80. From sm_90 on there are cheaper instructions,
# which older PTX lacks.
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code
  OUTPUT_VARIABLE listed COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9]+" architectures "${listed}")
list(FILTER architectures EXCLUDE REGEX "^([3-6].|86|89)$")
list(SORT architectures COMPARE NATURAL)
list(REMOVE_DUPLICATES architectures)
list(GET architectures 0 oldest)
set(LANEMALLOC_CUDA_ARCHITECTURES "" CACHE STRING
  "The NVIDIA GPUs, such as 80;90, for which the drop-in has machine code; empty for all")
if(LANEMALLOC_CUDA_ARCHITECTURES)
  set(architectures ${LANEMALLOC_CUDA_ARCHITECTURES})
endif()
set(machine_code)
foreach(architecture IN LISTS architectures)
  set(virtual 90)
  if(architecture LESS 90)
    set(virtual ${oldest})
  endif()
  list(APPEND machine_code -gencode=arch=compute_${virtual},code=sm_${architecture})
endforeach()

# bind.hpp gives the reason for the registers. A program's constant banks are its own.
set(as_library -rdc=true -fatbin -Xfatbin=-compress-all)
lanemalloc_compile_image(anchor_object anchor.cu ${as_library} ${machine_code})
lanemalloc_compile_image(allocator_ptx_image allocator.cu ${as_library}
  -gencode=arch=compute_${oldest},code=compute_${oldest} -gencode=arch=compute_90,code=compute_90)
set(machine_options)
set(callers_options -DLANEMALLOC_FINDS_CALLERS)
foreach(kind machine callers)
  lanemalloc_compile_image(${kind}_object allocator.cu ${as_library} ${machine_code}
    ${${kind}_options} -maxrregcount=32 -Xptxas=--disable-optimizer-constants)
  set(linked ${CMAKE_CURRENT_BINARY_DIR}/allocator_${kind}.fatbin)
  add_custom_command(OUTPUT ${linked}
    COMMAND ${LANEMALLOC_NVCC} -dlink -fatbin -Xfatbin=-compress-all --cudadevrt=none ${machine_code}
      ${${kind}_object} ${anchor_object} -o ${linked}
    DEPENDS ${${kind}_object} ${anchor_object}
    VERBATIM)
  lanemalloc_embed_file(lanemalloc_relinker allocator_${kind}_image ${linked})
endforeach()
lanemalloc_embed_file(lanemalloc_relinker allocator_ptx_image ${allocator_ptx_image})
