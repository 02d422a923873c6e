if(NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

lanemalloc_add_test(cli SOURCES cli_test.cpp info_test.cpp run_test.cpp)
add_dependencies(cli lanemalloc_cli)
target_compile_definitions(cli PRIVATE
  CLI_PATH="$<TARGET_FILE:lanemalloc_cli>"
  CLI_VERSION="${PROJECT_VERSION}"
  BIN_DIRECTORY="${CMAKE_INSTALL_BINDIR}"
  INCLUDE_DIRECTORY="${CMAKE_INSTALL_INCLUDEDIR}"
  LIB_DIRECTORY="${CMAKE_INSTALL_LIBDIR}")

# Only with nvcc are there a library to preload and a fake driver that can describe itself.
if(LANEMALLOC_HAS_CUDA)
  add_dependencies(cli fake_cuda)
  target_compile_definitions(cli PRIVATE
    PRELOAD_PATH="$<TARGET_FILE:lanemalloc_preload>"
    FAKE_DRIVER_DIRECTORY="$<TARGET_FILE_DIR:fake_cuda>")
else()
  target_compile_definitions(cli PRIVATE PRELOAD_PATH="" FAKE_DRIVER_DIRECTORY="")
endif()
