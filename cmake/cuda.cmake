# Sets LANEMALLOC_HAS_CUDA, and enables the CUDA language where it is true.

set(LANEMALLOC_HAS_CUDA OFF)
if(LANEMALLOC_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(LANEMALLOC_CUDA AND NOT CMAKE_CUDA_COMPILER)
  # The next run looks again, since the toolkit may have been installed or loaded by then.
  unset(CMAKE_CUDA_COMPILER CACHE)
  find_program(unusable_nvcc nvcc NO_CACHE)
  if(unusable_nvcc)
    message(WARNING "CMake cannot compile with ${unusable_nvcc}, so nothing is built for NVIDIA GPUs. "
      "If g++ is too new for that toolkit, set CXX and CUDAHOSTCXX to an older one.")
  endif()
endif()
if(NOT LANEMALLOC_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "lanemalloc: building without nvcc")
  return()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
if(nvcc_banner MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_LESS 12)
  message(FATAL_ERROR "lanemalloc needs CUDA 12.0 or later, and ${CMAKE_CUDA_COMPILER} is "
    "${CMAKE_MATCH_1}. Take a newer toolkit from NVIDIA or conda-forge (cuda-nvcc), put it first on "
    "PATH, and remove ${CMAKE_BINARY_DIR}.")
endif()

# CMake has `native` only from 3.24 on.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE gpus ERROR_QUIET TIMEOUT 30)
  if(gpus MATCHES "^[0-9]+\\.[0-9]\n")
    string(REPLACE . "" gpus "${gpus}")
    string(REGEX MATCHALL "[0-9]+" CMAKE_CUDA_ARCHITECTURES "${gpus}")
    list(REMOVE_DUPLICATES CMAKE_CUDA_ARCHITECTURES)
  else()
    # Machine code for sm_90, and PTX that the driver compiles for later cards.
    set(CMAKE_CUDA_ARCHITECTURES 90)
  endif()
endif()

enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(LANEMALLOC_HAS_CUDA ON)
# For device code that is embedded as bytes.
set(LANEMALLOC_NVCC ${CMAKE_CUDA_COMPILER} -Wno-deprecated-gpu-targets)
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND LANEMALLOC_NVCC -ccbin ${CMAKE_CUDA_HOST_COMPILER})
endif()
message(STATUS "lanemalloc: CUDA ${CUDAToolkit_VERSION}, architectures ${CMAKE_CUDA_ARCHITECTURES}")
