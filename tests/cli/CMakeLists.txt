if(NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

lanemalloc_add_test(cli SOURCES cli_test.cpp)
add_dependencies(cli lanemalloc_cli)
target_compile_definitions(cli PRIVATE
  CLI_PATH="$<TARGET_FILE:lanemalloc_cli>"
  CLI_VERSION="${PROJECT_VERSION}"
  BIN_DIRECTORY="${CMAKE_INSTALL_BINDIR}"
  INCLUDE_DIRECTORY="${CMAKE_INSTALL_INCLUDEDIR}"
  LIB_DIRECTORY="${CMAKE_INSTALL_LIBDIR}")
