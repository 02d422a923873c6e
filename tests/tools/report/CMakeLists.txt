if(NOT LANEMALLOC_BUILD_CLI)
  return()
endif()

function(add_report_test name)
  add_test(NAME report.${name} COMMAND ${ARGN} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(report.${name} PROPERTIES
    LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 240 ENVIRONMENT LANEMALLOC=$<TARGET_FILE:lanemalloc_cli>)
endfunction()

add_report_test(input python3)
add_report_test(output python3)

if(NOT LANEMALLOC_DYGRAPHS)
  lanemalloc_add_skipped_test(report.html "built without libjs-dygraphs")
  lanemalloc_add_skipped_test(report.browser "built without libjs-dygraphs")
  add_test(NAME report.without_dygraphs
    COMMAND lanemalloc_cli report ${CMAKE_CURRENT_SOURCE_DIR}/version-1.lmprof --html -)
  set_tests_properties(report.without_dygraphs PROPERTIES
    LABELS cpu PASS_REGULAR_EXPRESSION "install libjs-dygraphs")
  return()
endif()

add_report_test(html python3)
# ./dev test installs both, perhaps after the build has been configured.
add_report_test(browser sh -c [[
  if command -v chromium && "$0" -c 'import playwright'
  then exec "$0" "$@"
  fi
  echo "skipped: it needs chromium, and the environment that ./dev test makes"
  exit 77]] ${PROJECT_BINARY_DIR}/../python/bin/python)
