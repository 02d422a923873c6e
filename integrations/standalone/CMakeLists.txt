# What runs a program. host/ is compiled with the command, so that a unity build compiles fmt only
# once. include/ and runtime/ are compiled with each program, so they are installed as they are.
add_library(lanemalloc_standalone INTERFACE)
target_sources(lanemalloc_standalone INTERFACE
  host/formatter.cpp host/image.cpp host/loader.cpp host/program_output.cpp)

if(LANEMALLOC_INSTALL)
  install(DIRECTORY include runtime DESTINATION ${CMAKE_INSTALL_DATADIR}/lanemalloc/standalone)
endif()
