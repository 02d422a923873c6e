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
