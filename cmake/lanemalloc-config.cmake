# Defines lanemalloc::lanemalloc, the explicit API. If the package was built with nvcc it defines
# lanemalloc::override too, which replaces malloc and new in a target's device code,
# lanemalloc::override_inline, which does so by compiling the allocator into its kernels, and
# lanemalloc::relink, which loads modules for programs that use the driver API.
# If it was built with HIP's headers, lanemalloc::hip replaces them in HIP (not run on AMD hardware).
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/lanemalloc-targets.cmake)

# The components `openmp` and `openacc` define lanemalloc::openmp and lanemalloc::openacc, which offload
# a target's regions and replace malloc and new in them.
foreach(lanemalloc_component openmp openacc)
  if(NOT lanemalloc_component IN_LIST lanemalloc_FIND_COMPONENTS)
    continue()
  endif()
  include(${CMAKE_CURRENT_LIST_DIR}/lanemalloc-openmp.cmake OPTIONAL RESULT_VARIABLE lanemalloc_part)
  if(NOT lanemalloc_part)
    set(lanemalloc_${lanemalloc_component}_FOUND FALSE)
    set(lanemalloc_${lanemalloc_component}_FAILURE
      "lanemalloc: OpenMP and OpenACC need a copy built with LANEMALLOC_BUILD_CLI")
  endif()
  if(NOT lanemalloc_${lanemalloc_component}_FOUND AND lanemalloc_FIND_REQUIRED_${lanemalloc_component})
    set(lanemalloc_FOUND FALSE)
    set(lanemalloc_NOT_FOUND_MESSAGE "${lanemalloc_${lanemalloc_component}_FAILURE}")
  endif()
endforeach()
