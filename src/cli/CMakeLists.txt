add_executable(lanemalloc_cli
  flags.cpp gpus.cpp info.cpp main.cpp openmp_flags.cpp openmp_toolchain.cpp run.cpp)
target_include_directories(lanemalloc_cli PRIVATE ${PROJECT_SOURCE_DIR}/integrations)
target_link_libraries(lanemalloc_cli PRIVATE
  lanemalloc_toolchain lanemalloc_standalone lanemalloc_mlir_builder lanemalloc_openmp_gcc
  CLI11::CLI11 ${CMAKE_DL_LIBS})
lanemalloc_optimize_lightly(lanemalloc_cli)

# The generator expression keeps a multi-configuration generator from adding a directory.
set_target_properties(lanemalloc_cli PROPERTIES
  OUTPUT_NAME lanemalloc
  RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)

# The libraries that it names or loads, as far as this build has them. The programs that take those
# have no sanitizer.
foreach(library override preload hip openmp mlir mlir_passes)
  if(TARGET lanemalloc_${library} AND NOT LANEMALLOC_SANITIZE)
    add_dependencies(lanemalloc_cli lanemalloc_${library})
  endif()
endforeach()

set(cuda_version 0)
if(LANEMALLOC_HAS_CUDA)
  math(EXPR cuda_version "${CUDAToolkit_VERSION_MAJOR} * 1000 + ${CUDAToolkit_VERSION_MINOR} * 10")
endif()

include(${PROJECT_SOURCE_DIR}/integrations/override/wrapped_functions.cmake)
include(${PROJECT_SOURCE_DIR}/integrations/hip/wrapped_functions.cmake)
list(JOIN lanemalloc_wrapped_functions ,--wrap= wrap_options)
list(JOIN lanemalloc_wrapped_hip_functions ,--wrap= hip_wrap_options)

target_compile_definitions(lanemalloc_cli PRIVATE
  LANEMALLOC_VERSION="${PROJECT_VERSION}"
  LANEMALLOC_CUDA_VERSION=${cuda_version}
  LANEMALLOC_WRAP_OPTIONS="--wrap=${wrap_options}"
  LANEMALLOC_HIP_WRAP_OPTIONS="--wrap=${hip_wrap_options}")
