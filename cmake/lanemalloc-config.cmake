# Defines lanemalloc::lanemalloc, the explicit API. If the package was built with nvcc it defines
# lanemalloc::override too, which replaces malloc and new in a target's device code.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/lanemalloc-targets.cmake)
