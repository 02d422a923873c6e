# The extension module of the Python package. pyproject.toml builds it.
if(NOT LANEMALLOC_HAS_CUDA)
  message(FATAL_ERROR "The Python package is built with nvcc: put it on PATH, or set CUDACXX")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_UNITY_BUILD OFF)
find_package(nanobind CONFIG REQUIRED)
# nanobind's own sources are built here too.
add_compile_options(-Wno-shadow -Wno-pedantic)

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN lanemalloc
  native/arrays.cpp native/heaps.cpp native/module.cpp native/process.cpp)
target_include_directories(_native PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
target_include_directories(_native SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(_native PRIVATE LANEMALLOC_VERSION="${PROJECT_VERSION}")
target_link_libraries(_native PRIVATE lanemalloc_cuda)
install(TARGETS _native LIBRARY DESTINATION .)
