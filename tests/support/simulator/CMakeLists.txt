find_package(Boost CONFIG REQUIRED COMPONENTS context)

add_library(lanemalloc_simulator STATIC fiber.cpp scheduler.cpp)
target_include_directories(lanemalloc_simulator PUBLIC
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lanemalloc_simulator PRIVATE Boost::context)
# The scheduler stands for the hardware: all lanes share its state, with nothing to order them.
target_compile_options(lanemalloc_simulator PRIVATE -fno-sanitize=all -O2)

# Runs a test program once more, with its waves in lockstep. That changes the schedule and no
# ordering, so it has nothing new for a sanitizer.
function(lanemalloc_add_lockstep_test program)
  if(NOT LANEMALLOC_SANITIZE)
    add_test(NAME ${program}.in_lockstep COMMAND ${program} ${ARGN})
    set_tests_properties(${program}.in_lockstep PROPERTIES
      ENVIRONMENT LANEMALLOC_TEST_LOCKSTEP=1 LABELS cpu TIMEOUT 300)
  endif()
endfunction()
