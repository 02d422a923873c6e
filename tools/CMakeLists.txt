add_subdirectory(report)

# The lanemalloc command.
add_executable(lanemalloc_cli
  cc/compiler.cpp cc/ir_edits.cpp
  cli/flags.cpp cli/gcc_archive.cpp cli/gpus.cpp cli/info.cpp cli/main.cpp cli/openmp_flags.cpp
  cli/openmp_toolchain.cpp cli/run.cpp
  mlir_builder/builder.cpp mlir_builder/pipeline.cpp
  toolchain/installation.cpp toolchain/search.cpp toolchain/target.cpp
  toolchain/toolchain.cpp)
target_include_directories(lanemalloc_cli PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(lanemalloc_cli PRIVATE
  lanemalloc lanemalloc_cache lanemalloc_standalone lanemalloc_openmp_gcc lanemalloc_report
  CLI11::CLI11 fmt::fmt-header-only ${CMAKE_DL_LIBS})
lanemalloc_optimize_lightly(lanemalloc_cli)

# The generator expression keeps a multi-configuration generator from adding a directory.
set_target_properties(lanemalloc_cli PROPERTIES
  OUTPUT_NAME lanemalloc
  RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)

# The libraries that it names or loads, as far as this build has them. The programs that take those
# have no sanitizer.
foreach(library cuda preload hip openmp mlir mlir_passes)
  if(TARGET lanemalloc_${library} AND NOT LANEMALLOC_SANITIZE)
    add_dependencies(lanemalloc_cli lanemalloc_${library})
  endif()
endforeach()

set(cuda_version 0)
if(LANEMALLOC_HAS_CUDA)
  math(EXPR cuda_version "${CUDAToolkit_VERSION_MAJOR} * 1000 + ${CUDAToolkit_VERSION_MINOR} * 10")
endif()

include(${PROJECT_SOURCE_DIR}/integrations/hip/wrapped_functions.cmake)
list(JOIN lanemalloc_wrapped_hip_functions ,--wrap= hip_wrap_options)

target_compile_definitions(lanemalloc_cli PRIVATE
  LANEMALLOC_VERSION="${PROJECT_VERSION}"
  LANEMALLOC_CUDA_VERSION=${cuda_version}
  LANEMALLOC_HIP_WRAP_OPTIONS="--wrap=${hip_wrap_options}")

# Paths are kept relative to the command wherever the two would be moved together.
file(RELATIVE_PATH installed_include ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH installed_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH installed_sources
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/lanemalloc)

file(REAL_PATH ${PROJECT_SOURCE_DIR} source_tree)
file(REAL_PATH ${PROJECT_BINARY_DIR} build_tree)
cmake_path(IS_PREFIX source_tree ${build_tree} build_is_in_source)
if(build_is_in_source)
  file(RELATIVE_PATH source_tree ${build_tree}/bin ${source_tree})
endif()

set(build_lib $<TARGET_FILE_DIR:lanemalloc>)
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.24)
  set(build_lib $<PATH:RELATIVE_PATH,${build_lib},${PROJECT_BINARY_DIR}/bin>)
endif()

target_compile_definitions(lanemalloc_cli PRIVATE
  LANEMALLOC_INSTALLED_INCLUDE="${installed_include}"
  LANEMALLOC_INSTALLED_LIB="${installed_lib}"
  LANEMALLOC_INSTALLED_SOURCES="${installed_sources}"
  LANEMALLOC_BUILD_SOURCE_TREE="${source_tree}"
  LANEMALLOC_BUILD_LIB="${build_lib}")
