cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(WITH_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 80)
  enable_language(CUDA)
endif()

if(LANEMALLOC_URL)
  include(FetchContent)
  FetchContent_Declare(lanemalloc GIT_REPOSITORY ${LANEMALLOC_URL} GIT_TAG main)
  FetchContent_MakeAvailable(lanemalloc)
else()
  # Projects that ask for an earlier version must find this one.
  find_package(lanemalloc 0.1 REQUIRED)
endif()

add_executable(on_cpu on_cpu.cpp)
target_link_libraries(on_cpu PRIVATE lanemalloc::lanemalloc)

if(WITH_CUDA)
  # build-consumer copies this source from examples/.
  add_executable(drop_in drop_in.cu)
  target_link_libraries(drop_in PRIVATE lanemalloc::override)
  add_executable(drop_in_inline drop_in.cu)
  target_link_libraries(drop_in_inline PRIVATE lanemalloc::override_inline)
  # Leaves the PTX readable, for build-consumer to search.
  target_compile_options(drop_in PRIVATE --no-compress)
  target_compile_options(drop_in_inline PRIVATE --no-compress)
  add_subdirectory(old_policies)
endif()
