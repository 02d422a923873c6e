# The host's side of OpenMP support for clang and GCC, and of OpenACC for GCC. It needs no compiler's
# headers: `lanemalloc flags` has the program's own build the rest, from include/lanemalloc/openmp.
add_library(lanemalloc_openmp STATIC
  attach.cpp
  clang_wrappers.cpp
  cubin_registration.cpp
  device_identity.cpp
  gcc_stack.cpp
  gcc_wrappers.cpp
  openacc_wrappers.cpp
  openmp_c_api.cpp
  $<TARGET_OBJECTS:lanemalloc_attach>)
target_include_directories(lanemalloc_openmp PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
target_link_libraries(lanemalloc_openmp PRIVATE lanemalloc)
lanemalloc_hide_symbols(lanemalloc_openmp)

lanemalloc_put_beside_library(lanemalloc_openmp)
# A program has one compiler's runtime, so the linker must be able to take only its wrappers.
set_target_properties(lanemalloc_openmp PROPERTIES UNITY_BUILD OFF)

# Only programs that the command's flags build link it, and those have no sanitizer.
if(LANEMALLOC_SANITIZE)
  set_target_properties(lanemalloc_openmp PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# The allocator for GCC, which the command writes out.
add_library(lanemalloc_openmp_gcc STATIC)
lanemalloc_embed_ptx(lanemalloc_openmp_gcc gcc_device_ptx gcc_device.cu OPTIONS -rdc=true)
lanemalloc_embed_ptx(lanemalloc_openmp_gcc gcc_openacc_ptx gcc_device.cu
  OPTIONS -rdc=true -DLANEMALLOC_OPENACC)

if(LANEMALLOC_INSTALL AND NOT LANEMALLOC_SANITIZE)
  install(TARGETS lanemalloc_openmp)
  file(RELATIVE_PATH command_from_package
    ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/lanemalloc ${CMAKE_INSTALL_FULL_BINDIR}/lanemalloc)
  configure_file(lanemalloc-openmp.cmake.in lanemalloc-openmp.cmake @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lanemalloc-openmp.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/lanemalloc)
endif()
