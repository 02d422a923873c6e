lanemalloc_add_test(bench_test
  SOURCES workload_test.cpp trial_test.cpp
  LIBRARIES lanemalloc_bench_support)

# ./dev test makes this environment, perhaps after the build has been configured.
add_test(NAME bench.chart
  COMMAND sh -c [["$0" -c 'import matplotlib' || exit 77; exec "$0" "$@"]]
    ${PROJECT_BINARY_DIR}/../python/bin/python
    ${CMAKE_CURRENT_SOURCE_DIR}/chart_test.py $<TARGET_FILE:lanemalloc_bench>)
set_tests_properties(bench.chart PROPERTIES LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 120)

if(LANEMALLOC_HAS_CUDA)
  # Every pattern, small. The program fails on corruption, a crash or a NULL that is not due.
  add_test(NAME bench.every_pattern
    COMMAND lanemalloc_bench --allocators floor,lanemalloc
      mixed:threads=8192,stride=5,heap=256MiB scratch:threads=8192,lanes=0x11,heap=256MiB
      churn:threads=8192,heap=256MiB survivors:threads=8192,rounds=5 fill:heap=64MiB
      live-1m:threads=8192,live=32768,heap=256MiB)
  lanemalloc_add_bench_allocator(${CMAKE_CURRENT_SOURCE_DIR}/example.cuh)
  add_test(NAME bench.every_program
    COMMAND lanemalloc_bench --allocators example,lanemalloc
      rows:threads=1024,heap=256MiB cells:threads=1024,steps=9,heap=256MiB
      map:threads=1024,heap=256MiB trees:threads=256,heap=256MiB
      temporaries:threads=256,steps=3,longest=32,heap=256MiB bystander:threads=1024,heap=256MiB)
  set_tests_properties(bench.every_pattern bench.every_program PROPERTIES
    LABELS gpu RESOURCE_LOCK gpu SKIP_REGULAR_EXPRESSION "no usable GPU" TIMEOUT 240)
endif()
