# Sets LANEMALLOC_HAS_AMD if code objects can be built for AMD GPUs. That takes a clang with its own
# lld, and nothing of ROCm.

set(LANEMALLOC_AMD_ARCHITECTURES "gfx90a;gfx942;gfx1030" CACHE STRING
  "The AMD GPUs that the library's kernel is built for (not run on AMD hardware); empty for none")

function(lanemalloc_consider_amd_compiler name)
  find_program(amd_compiler ${name} PATHS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin NO_CACHE)
  if(LANEMALLOC_AMD_COMPILER OR NOT amd_compiler)
    return()
  endif()
  execute_process(COMMAND ${amd_compiler} -dumpversion OUTPUT_VARIABLE version ERROR_QUIET TIMEOUT 30)
  file(REAL_PATH ${amd_compiler} real)
  cmake_path(REPLACE_FILENAME real ld.lld OUTPUT_VARIABLE linker)
  if(version VERSION_GREATER_EQUAL 18 AND EXISTS ${linker})
    set(LANEMALLOC_AMD_COMPILER ${amd_compiler} CACHE FILEPATH "The clang for AMD GPUs" FORCE)
  endif()
endfunction()

set(LANEMALLOC_HAS_AMD OFF)
if(LANEMALLOC_AMD_ARCHITECTURES AND NOT LANEMALLOC_SANITIZE)
  lanemalloc_consider_amd_compiler(clang++-22)
  lanemalloc_consider_amd_compiler(amdclang++)
  if(LANEMALLOC_AMD_COMPILER)
    set(LANEMALLOC_HAS_AMD ON)
  endif()
endif()
if(LANEMALLOC_HAS_AMD)
  message(STATUS "lanemalloc: AMD GPUs ${LANEMALLOC_AMD_ARCHITECTURES} (not run on AMD hardware)")
else()
  message(STATUS "lanemalloc: building without code for AMD GPUs")
endif()

# lanemalloc_embed_code_objects(target name source)
#
# As lanemalloc_embed_ptx, but the bytes are a code object for each architecture, end to end. Each is
# also left in the current binary directory, as name.ARCHITECTURE.hsaco.
function(lanemalloc_embed_code_objects target name source)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${name}.image)
  if(LANEMALLOC_HAS_AMD)
    cmake_path(ABSOLUTE_PATH source)
    set(code_objects)
    foreach(architecture IN LISTS LANEMALLOC_AMD_ARCHITECTURES)
      set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.${architecture}.hsaco)
      # ROCm loads version 6 only from 6.3 on.
      add_custom_command(OUTPUT ${object}
        COMMAND ${LANEMALLOC_AMD_COMPILER} --target=amdgcn-amd-amdhsa -mcpu=${architecture}
          -mcode-object-version=5 -nogpulib -nostdlib -nostdinc -ffreestanding -fno-exceptions
          -std=c++17 -O1 -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
          -MD -MF ${object}.d -o ${object} ${source}
        DEPENDS ${source}
        DEPFILE ${object}.d
        VERBATIM)
      list(APPEND code_objects ${object})
    endforeach()
    add_custom_command(OUTPUT ${image}
      COMMAND ${CMAKE_COMMAND} -E cat ${code_objects} > ${image}
      DEPENDS ${code_objects}
      VERBATIM)
  else()
    file(CONFIGURE OUTPUT ${image} CONTENT "")
  endif()
  lanemalloc_embed_file(${target} ${name} ${image})
endfunction()
