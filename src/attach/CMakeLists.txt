# The process's one heap per device, and how code is given it. Each integration that replaces malloc
# has these objects in its archive. A program that uses only the explicit API has none of them.
add_library(lanemalloc_attach OBJECT EXCLUDE_FROM_ALL
  heap_table.cpp rendezvous.cpp)
# For HIP's drop-in, which defines what slot_writer.hpp declares.
add_library(lanemalloc_slots OBJECT EXCLUDE_FROM_ALL slots.cpp)

foreach(target lanemalloc_attach lanemalloc_slots)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE lanemalloc)
  lanemalloc_hide_symbols(${target})
endforeach()
