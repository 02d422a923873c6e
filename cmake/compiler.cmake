# Settings for this project's own targets. None of them reaches a consumer.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Device code is built as the oldest language that users may build it as.
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)

# A build tree can be copied to the machine that has the GPU, at any path.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# For a library of which each executable or shared library gets a copy that no other can bind to.
function(lanemalloc_hide_symbols target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# For libraries that the command looks for. They lie beside liblanemalloc.a, in a build tree as in an
# installed one.
function(lanemalloc_put_beside_library)
  set_target_properties(${ARGN} PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:lanemalloc>
    LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:lanemalloc>)
endfunction()

# For code that is not hot. CLI11 and fmt take twice as long to compile at -O3.
function(lanemalloc_optimize_lightly target)
  if(LANEMALLOC_SANITIZE)
    target_compile_options(${target} PRIVATE -O0)
  else()
    target_compile_options(${target} PRIVATE -O1)
  endif()
endfunction()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=-Wall,-Wextra>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  # GCC 12 sees an overlap in `"text" + std::string` where there is none.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()

set(LANEMALLOC_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as thread")
if(LANEMALLOC_SANITIZE)
  if(LANEMALLOC_HAS_CUDA)
    message(FATAL_ERROR "Sanitizers see only CPU code: configure with -DLANEMALLOC_CUDA=OFF")
  endif()
  add_compile_options(
    -fsanitize=${LANEMALLOC_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LANEMALLOC_SANITIZE})
  # Instrumented, GCC reports this falsely in its own <regex>. The default build still checks it.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
