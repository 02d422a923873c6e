# MLIR's passes and runtime. device/ is not built here: `lanemalloc mlir` compiles it for the GPU
# that it is given.
if(LANEMALLOC_INSTALL)
  install(DIRECTORY device DESTINATION ${CMAKE_INSTALL_DATADIR}/lanemalloc/mlir)
endif()

# Neither mlir-opt nor the programs that the command links have a sanitizer's runtime.
if(NOT LANEMALLOC_MLIR OR LANEMALLOC_SANITIZE)
  return()
endif()

# MLIR's CMake package would need every tool that it lists to be installed. The plugin needs only
# headers, since mlir-opt has all the symbols.
find_program(LANEMALLOC_LLVM_CONFIG NAMES llvm-config-22 DOC "llvm-config of LLVM and MLIR 22")
if(LANEMALLOC_LLVM_CONFIG)
  execute_process(COMMAND ${LANEMALLOC_LLVM_CONFIG} --includedir --bindir --has-rtti
    OUTPUT_VARIABLE answers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" answers "${answers}")
  list(POP_FRONT answers llvm_headers llvm_tools has_rtti)
endif()
if(NOT EXISTS ${llvm_headers}/mlir/Pass/Pass.h OR NOT EXISTS ${llvm_headers}/llvm/ADT/StringRef.h)
  message(STATUS "lanemalloc: building without MLIR")
  return()
endif()
set(LANEMALLOC_MLIR_TOOLS ${llvm_tools} PARENT_SCOPE)

add_library(lanemalloc_mlir_passes MODULE passes/plugin.cpp)
target_compile_definitions(lanemalloc_mlir_passes PRIVATE LANEMALLOC_VERSION="${PROJECT_VERSION}")
# The passes take no time beside LLVM's, and optimizing them doubles their build.
target_compile_options(lanemalloc_mlir_passes PRIVATE -O0 $<$<NOT:$<BOOL:${has_rtti}>>:-fno-rtti>)

add_library(lanemalloc_mlir_mgpu OBJECT
  runtime/amd.cpp runtime/cpu.cpp runtime/mgpu.cpp runtime/nvidia.cpp runtime/session.cpp)
# For executables.
add_library(lanemalloc_mlir STATIC runtime/runner_utilities.cpp $<TARGET_OBJECTS:lanemalloc_mlir_mgpu>)
# For mlir-runner and the like. Its exit handlers and the heap's thread outlive a dlclose.
add_library(lanemalloc_mlir_runtime SHARED $<TARGET_OBJECTS:lanemalloc_mlir_mgpu>)
target_link_libraries(lanemalloc_mlir_runtime PRIVATE lanemalloc)
target_link_options(lanemalloc_mlir_runtime PRIVATE LINKER:-z,nodelete)

foreach(target lanemalloc_mlir_passes lanemalloc_mlir_mgpu lanemalloc_mlir)
  target_include_directories(${target} SYSTEM PRIVATE ${llvm_headers})
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/integrations)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()
lanemalloc_optimize_lightly(lanemalloc_mlir_mgpu)
lanemalloc_optimize_lightly(lanemalloc_mlir)

set(libraries lanemalloc_mlir_passes lanemalloc_mlir lanemalloc_mlir_runtime)
lanemalloc_put_beside_library(${libraries})
if(LANEMALLOC_INSTALL)
  install(TARGETS ${libraries} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
