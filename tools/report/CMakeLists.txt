# `lanemalloc report`, and the files of its page.
find_package(nlohmann_json 3 REQUIRED)

add_library(lanemalloc_report STATIC
  json.cpp names.cpp page.cpp profile.cpp report.cpp text.cpp totals.cpp)
target_include_directories(lanemalloc_report PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(lanemalloc_report PRIVATE
  lanemalloc fmt::fmt-header-only nlohmann_json::nlohmann_json)
lanemalloc_optimize_lightly(lanemalloc_report)

foreach(part page.html page.css common.js tracks.js timeline.js heap_map.js tables.js page.js)
  string(MAKE_C_IDENTIFIER report_${part} name)
  lanemalloc_embed_file(lanemalloc_report ${name} ${CMAKE_CURRENT_SOURCE_DIR}/page/${part})
endforeach()

# As Debian and npm lay it out.
find_file(LANEMALLOC_DYGRAPHS dygraph.min.js
  PATH_SUFFIXES share/javascript/dygraphs node_modules/dygraphs/dist
  DOC "dygraph.min.js of dygraphs 2, for lanemalloc report --html")
set(script ${CMAKE_CURRENT_BINARY_DIR}/nothing)
set(licence ${script})
file(CONFIGURE OUTPUT ${script} CONTENT "")
if(LANEMALLOC_DYGRAPHS)
  set(script ${LANEMALLOC_DYGRAPHS})
  # The script's own notice has only the licence's name and address.
  cmake_path(GET script PARENT_PATH beside)
  find_file(full_text NAMES LICENSE.txt copyright
    PATHS ${beside} ${beside}/.. ${beside}/../../doc/libjs-dygraphs NO_DEFAULT_PATH NO_CACHE)
  if(full_text)
    set(licence ${full_text})
  endif()
else()
  message(STATUS "lanemalloc: building without dygraphs, so `report` has no --html")
endif()
lanemalloc_embed_file(lanemalloc_report dygraphs_script ${script})
lanemalloc_embed_file(lanemalloc_report dygraphs_licence ${licence})
