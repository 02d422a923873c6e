# The process's one heap per device. Each integration that replaces malloc has these objects in its
# archive. A program that uses only the explicit API has none of them.
add_library(lanemalloc_sharing OBJECT EXCLUDE_FROM_ALL
  binary_notes.cpp heap_table.cpp rendezvous.cpp)
target_include_directories(lanemalloc_sharing PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanemalloc_sharing PRIVATE lanemalloc)
lanemalloc_hide_symbols(lanemalloc_sharing)
