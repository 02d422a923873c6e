# Each way of depending on lanemalloc builds and runs the project in consumer/.

set(routes fetch-content)
if(LANEMALLOC_INSTALL AND PROJECT_IS_TOP_LEVEL)
  list(APPEND routes find-package pkg-config)
endif()

set(nvcc "")
if(LANEMALLOC_HAS_CUDA)
  set(nvcc ${CMAKE_CUDA_COMPILER})
endif()

foreach(route IN LISTS routes)
  add_test(NAME package.${route}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-consumer ${route} ${PROJECT_BINARY_DIR})
  set_tests_properties(package.${route} PROPERTIES
    LABELS package
    TIMEOUT 600
    ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CPACK=${CMAKE_CPACK_COMMAND};CXX=${CMAKE_CXX_COMPILER};CUDACXX=${nvcc}")
endforeach()

# The one route that builds the library again does so with the oldest tools that the README names.
# .ci/packages.sh puts them there.
cmake_path(SET oldest NORMALIZE ${PROJECT_BINARY_DIR}/../oldest/bin)
find_program(LANEMALLOC_OLDEST_CXX g++-11)
if(LANEMALLOC_OLDEST_CXX AND EXISTS ${oldest}/nvcc)
  set_property(TEST package.fetch-content PROPERTY ENVIRONMENT
    CMAKE=${oldest}/cmake CUDACXX=${oldest}/nvcc
    CXX=${LANEMALLOC_OLDEST_CXX} CUDAHOSTCXX=${LANEMALLOC_OLDEST_CXX})
else()
  lanemalloc_add_skipped_test(package.oldest_tools
    "it needs the CUDA 12.0, CMake 3.22 and g++ 11 that ./dev test installs")
endif()

# The longest test by far, so it starts first.
set_tests_properties(package.fetch-content PROPERTIES COST 1000)
