cmake_minimum_required(VERSION 3.22...3.25)
project(lanemalloc
  VERSION 0.2.0
  DESCRIPTION "malloc for GPU code that needs no heap size"
  LANGUAGES CXX)

option(LANEMALLOC_CUDA "Build the CUDA parts if nvcc is found" ON)
option(LANEMALLOC_MLIR "Build the MLIR passes and runtime if MLIR 22 is found" ON)
option(LANEMALLOC_BUILD_CLI "Build the lanemalloc command" ${PROJECT_IS_TOP_LEVEL})
option(LANEMALLOC_BUILD_EXAMPLES "Build the demo and the examples" ${PROJECT_IS_TOP_LEVEL})
option(LANEMALLOC_BUILD_BENCHMARKS "Build the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(LANEMALLOC_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LANEMALLOC_BUILD_PYTHON "Build the Python package's extension module, as pip does" OFF)
option(LANEMALLOC_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

# CMake itself looks in an active conda environment only if the compiler is conda's.
list(APPEND CMAKE_SYSTEM_PREFIX_PATH $ENV{CONDA_PREFIX})

include(GNUInstallDirs)
include(cmake/cuda.cmake)
include(cmake/compiler.cmake)
include(cmake/embed.cmake)
include(cmake/amd.cmake)
find_package(Threads REQUIRED)

if(LANEMALLOC_BUILD_CLI OR LANEMALLOC_BUILD_BENCHMARKS OR LANEMALLOC_BUILD_EXAMPLES)
  # Programs link fmt::fmt-header-only, so that they run on machines without libfmt.
  find_package(fmt REQUIRED)
  find_package(CLI11 REQUIRED)
endif()

add_subdirectory(src)
add_subdirectory(src/attach)

# The linker must be able to take only some of the objects in these archives.
set(unity_build ${CMAKE_UNITY_BUILD})
set(CMAKE_UNITY_BUILD OFF)
add_subdirectory(integrations/relink)
add_subdirectory(integrations/cuda)
add_subdirectory(integrations/hip)
set(CMAKE_UNITY_BUILD ${unity_build})

if(LANEMALLOC_BUILD_CLI)
  add_subdirectory(integrations/standalone)
  add_subdirectory(integrations/openmp)
  add_subdirectory(integrations/mlir)
  add_subdirectory(integrations/preload)
  add_subdirectory(tools)
endif()
if(LANEMALLOC_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(LANEMALLOC_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(LANEMALLOC_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(LANEMALLOC_INSTALL)
  include(cmake/install.cmake)
endif()
if(LANEMALLOC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
