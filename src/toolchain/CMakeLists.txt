# What the command and the integrations that build programs share. Like their parts of the command,
# it is compiled as sources of the command itself, so that a unity build compiles fmt only once.
add_library(lanemalloc_toolchain INTERFACE)
target_sources(lanemalloc_toolchain INTERFACE
  inquiry.cpp installation.cpp search.cpp target.cpp toolchain.cpp)
target_include_directories(lanemalloc_toolchain INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanemalloc_toolchain INTERFACE lanemalloc fmt::fmt-header-only)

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

target_compile_definitions(lanemalloc_toolchain INTERFACE
  LANEMALLOC_INSTALLED_INCLUDE="${installed_include}"
  LANEMALLOC_INSTALLED_LIB="${installed_lib}"
  LANEMALLOC_INSTALLED_SOURCES="${installed_sources}"
  LANEMALLOC_BUILD_SOURCE_TREE="${source_tree}"
  LANEMALLOC_BUILD_LIB="$<PATH:RELATIVE_PATH,$<TARGET_FILE_DIR:lanemalloc>,${PROJECT_BINARY_DIR}/bin>")
