# The host side of the drop-in, run on stand-ins for CUDA's runtime and driver.

add_library(mock_runtime_objects OBJECT runtime.cpp)
target_include_directories(mock_runtime_objects PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(mock_runtime_objects SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(mock_runtime_objects PUBLIC fake_cuda)

add_library(mock_runtime SHARED)
target_link_libraries(mock_runtime PUBLIC mock_runtime_objects)

add_library(mock_plugin_objects OBJECT plugin.cpp)
target_link_libraries(mock_plugin_objects PUBLIC lanemalloc::override mock_runtime_objects)
set_target_properties(mock_runtime_objects mock_plugin_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON)

foreach(name a b)
  add_library(mock_static_${name} MODULE)
  target_link_libraries(mock_static_${name} PRIVATE mock_plugin_objects mock_runtime_objects)
  target_link_options(mock_static_${name} PRIVATE
    LINKER:--gc-sections LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/../exports.map)

  add_library(mock_shared_${name} MODULE)
  target_link_libraries(mock_shared_${name} PRIVATE mock_plugin_objects mock_runtime)
endforeach()

add_library(mock_foreign MODULE foreign_plugin.cpp)
target_include_directories(mock_foreign PRIVATE ${PROJECT_SOURCE_DIR}/src)

lanemalloc_add_test(override_attach
  SOURCES attach_test.cpp LIBRARIES lanemalloc::override mock_runtime_objects library_internals)

lanemalloc_add_test(override_rendezvous SOURCES rendezvous_test.cpp LIBRARIES fake_cuda)
target_compile_definitions(override_rendezvous PRIVATE
  PLUGIN_DIRECTORY="$<TARGET_FILE_DIR:mock_foreign>")
add_dependencies(override_rendezvous
  mock_static_a mock_static_b mock_shared_a mock_shared_b mock_foreign)
