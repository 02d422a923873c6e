# The host side of the drop-in, of `lanemalloc run` and of load_module, on a stand-in for the driver.

lanemalloc_add_test(hooks SOURCES attach_test.cpp limit_test.cpp loading_test.cpp pool_test.cpp
  LIBRARIES lanemalloc::override relink_internals fake_cuda fake_compiler)

lanemalloc_add_test(load_module SOURCES load_module_test.cpp
  LIBRARIES relink_internals fake_cuda fake_compiler)

foreach(name a b)
  add_library(mock_${name} MODULE plugin.cpp)
  target_link_libraries(mock_${name} PRIVATE lanemalloc::override)
  target_link_options(mock_${name} PRIVATE
    LINKER:--gc-sections LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/../exports.map)
endforeach()
add_library(mock_eager MODULE eager_library.cpp)
target_link_libraries(mock_eager PRIVATE relink_internals fake_cuda)
target_link_options(mock_eager PRIVATE LINKER:-z,now)
add_library(mock_foreign MODULE foreign_plugin.cpp)
target_include_directories(mock_foreign PRIVATE ${PROJECT_SOURCE_DIR}/src)

# It is not itself linked with the drop-in. All its calls are bound as it starts, and then read-only.
lanemalloc_add_test(hooks_installation SOURCES installation_test.cpp
  LIBRARIES relink_internals fake_cuda fake_compiler)
target_link_options(hooks_installation PRIVATE LINKER:-z,now,-z,relro)
target_compile_definitions(hooks_installation PRIVATE
  PLUGIN_DIRECTORY="$<TARGET_FILE_DIR:mock_foreign>")
add_dependencies(hooks_installation mock_a mock_b mock_eager mock_foreign)
if(TARGET lanemalloc_preload)
  target_compile_definitions(hooks_installation PRIVATE
    PRELOAD_PATH="$<TARGET_FILE:lanemalloc_preload>")
  add_dependencies(hooks_installation lanemalloc_preload)
endif()
