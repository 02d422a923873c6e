# `lanemalloc cc` and `exec`. include/ and runtime/ are not built here: `cc` compiles them with each
# program, so they are installed as they are.
add_library(lanemalloc_standalone INTERFACE)
target_sources(lanemalloc_standalone INTERFACE
  host/compiler.cpp
  host/formatter.cpp
  host/image.cpp
  host/ir_edits.cpp
  host/loader.cpp
  host/program_output.cpp)
target_link_libraries(lanemalloc_standalone INTERFACE lanemalloc_toolchain)

if(LANEMALLOC_INSTALL)
  install(DIRECTORY include runtime DESTINATION ${CMAKE_INSTALL_DATADIR}/lanemalloc/standalone)
endif()
