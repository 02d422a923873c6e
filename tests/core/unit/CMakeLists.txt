lanemalloc_add_test(unit
  SOURCES arithmetic_test.cpp channel_test.cpp clash_test.cpp collectives_test.cpp containers_test.cpp
          lockstep_test.cpp opening_ahead_test.cpp page_budget_test.cpp realloc_test.cpp
          shortage_test.cpp site_test.cpp slab_cache_test.cpp trim_test.cpp waiting_demand_test.cpp
  LIBRARIES lanemalloc lanemalloc_simulator)
target_include_directories(unit PRIVATE ${PROJECT_SOURCE_DIR}/src)
lanemalloc_add_lockstep_test(unit --gtest_filter=channels*:*shortage*:*sites*:*slab_cache*:*two_heaps*:collectives.serve*)

lanemalloc_add_test(unit_gpu GPU SOURCES gpu_channel_test.cu)
