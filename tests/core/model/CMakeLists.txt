add_executable(model audit.cpp main.cpp reference.cpp story.cpp)
target_link_libraries(model PRIVATE library_internals lanemalloc_simulator)

# A sanitizer takes long to make each lane.
set(schedules 2000)
if(LANEMALLOC_SANITIZE)
  set(schedules 200)
endif()
add_test(NAME model COMMAND model ${schedules})
set_tests_properties(model PROPERTIES LABELS cpu TIMEOUT 300)
lanemalloc_add_lockstep_test(model 300)

lanemalloc_add_test(fence_test SOURCES fence_test.cpp LIBRARIES lanemalloc_simulator)

# It compiles the model by itself, so a sanitizer's build would only repeat it.
if(NOT LANEMALLOC_SANITIZE)
  # An imported target is known only to the directory that finds it.
  find_package(Boost CONFIG REQUIRED COMPONENTS context)
  add_test(NAME model.planted_bugs
    COMMAND ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} CXXFLAGS=-I${Boost_INCLUDE_DIRS}
      "LDLIBS=$<TARGET_FILE:Boost::context> -Wl,-rpath,$<TARGET_FILE_DIR:Boost::context>"
      ${CMAKE_CURRENT_SOURCE_DIR}/plant-bugs --quick)
  set_tests_properties(model.planted_bugs PROPERTIES LABELS cpu TIMEOUT 300)
endif()
