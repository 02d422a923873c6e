if(NOT LANEMALLOC_BUILD_CLI OR LANEMALLOC_SANITIZE)
  return()
endif()
set(tools ${LANEMALLOC_MLIR_TOOLS})
if(NOT TARGET lanemalloc_mlir_passes OR NOT EXISTS ${tools}/mlir-opt OR NOT EXISTS ${tools}/FileCheck
    OR NOT EXISTS ${tools}/clang++)
  lanemalloc_add_skipped_test(mlir "MLIR 22, its tools, FileCheck or clang 22 was not found")
  return()
endif()

set(sources ${CMAKE_CURRENT_SOURCE_DIR})
set(examples ${PROJECT_SOURCE_DIR}/examples/mlir)
set(libraries $<TARGET_FILE_DIR:lanemalloc_mlir_runtime>)
file(GLOB device CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/integrations/mlir/device/*)
set(makers lanemalloc_cli lanemalloc_mlir_passes lanemalloc_mlir ${device})

# All that `check` needs is in one directory, which can be copied to the machine that has the GPU.
set(kit ${PROJECT_BINARY_DIR}/gpu-tests/mlir-kit)
set(copied ${sources}/check ${sources}/../../support/expect.sh ${sources}/programs/forms.mlir
  ${sources}/programs/scenes.mlir)
set(files ${kit}/check)
add_custom_command(OUTPUT ${kit}/check
  COMMAND ${CMAKE_COMMAND} -E copy ${copied} $<TARGET_FILE:lanemalloc_mlir_runtime> ${kit}
  DEPENDS ${copied} lanemalloc_mlir_runtime)
file(MAKE_DIRECTORY ${kit})

function(add_check_script path way_to_kit target)
  lanemalloc_write_script(${PROJECT_BINARY_DIR}/${path}
    "exec \"$(dirname \"$0\")/${way_to_kit}/check\" ${target}")
endfunction()
add_check_script(gpu-tests/mlir_gpu mlir-kit gpu)

macro(add_program source suffix architecture)
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(OUTPUT ${kit}/${name}.${suffix}
    COMMAND lanemalloc_cli mlir ${source} --arch ${architecture} -o ${kit}/${name}.${suffix}
    DEPENDS ${source} ${makers}
    VERBATIM)
  list(APPEND files ${kit}/${name}.${suffix})
endmacro()

# Any later GPU runs the PTX.
set(gpu sm_75)
if(CMAKE_CUDA_ARCHITECTURES MATCHES "^[0-9]+")
  set(gpu sm_${CMAKE_MATCH_0})
endif()
foreach(program ${sources}/programs/forms.mlir ${sources}/programs/scenes.mlir)
  add_program(${program} host host)
  add_program(${program} gpu ${gpu})
endforeach()
add_program(${examples}/first.mlir gpu ${gpu})
add_program(${examples}/rows.mlir gpu ${gpu})

if(LANEMALLOC_HAS_AMD AND EXISTS ${tools}/ld.lld)
  set(amd_gpu gfx942)
  if(NOT amd_gpu IN_LIST LANEMALLOC_AMD_ARCHITECTURES)
    list(GET LANEMALLOC_AMD_ARCHITECTURES 0 amd_gpu)
  endif()
  add_program(${sources}/programs/forms.mlir ${amd_gpu} ${amd_gpu})
  add_program(${sources}/programs/scenes.mlir ${amd_gpu} ${amd_gpu})
  add_test(NAME mlir.amd_code_object
    COMMAND ${sources}/../amd/inspect ${tools} mlir ${kit}/forms.${amd_gpu} ${amd_gpu})
  set_tests_properties(mlir.amd_code_object PROPERTIES LABELS cpu TIMEOUT 120)
endif()
if(TARGET fake_hsa AND amd_gpu STREQUAL gfx942)
  add_library(mlir_scenes_twin MODULE scenes_twin.cpp)
  target_include_directories(mlir_scenes_twin PRIVATE ${PROJECT_SOURCE_DIR}/integrations)
  target_link_libraries(mlir_scenes_twin PRIVATE library_internals fake_hsa)
  add_test(NAME mlir.on_fake_hsa COMMAND ${sources}/check-fake-hsa
    ${tools} $<TARGET_FILE:mlir_scenes_twin> ${kit}/scenes.gfx942)
  set_tests_properties(mlir.on_fake_hsa PROPERTIES LABELS cpu TIMEOUT 120)
endif()

add_custom_command(OUTPUT ${kit}/neighbours.gpu
  COMMAND ${CMAKE_COMMAND} -E env MLIR_OPT=${tools}/mlir-opt ${examples}/own-pipeline
    $<TARGET_FILE:lanemalloc_cli> ${libraries} ${sources}/programs/neighbours.mlir
    ${gpu} > neighbours.mlir
  COMMAND ${tools}/mlir-translate --mlir-to-llvmir neighbours.mlir -o neighbours.ll
  COMMAND ${tools}/clang++ -Wno-override-module neighbours.ll -L${libraries}
    -llanemalloc_mlir_runtime -Wl,-rpath,$ORIGIN -o ${kit}/neighbours.gpu
  DEPENDS programs/neighbours.mlir ${examples}/own-pipeline lanemalloc_mlir_runtime ${makers}
  VERBATIM)
add_custom_target(mlir_kit ALL DEPENDS ${files} ${kit}/neighbours.gpu)
if(amd_gpu AND TARGET amd_tests)
  add_dependencies(amd_tests mlir_kit)
  add_check_script(amd-tests/mlir_amd ../gpu-tests/mlir-kit ${amd_gpu})
endif()

add_test(NAME mlir.passes
  COMMAND ${sources}/check-passes ${tools} $<TARGET_FILE:lanemalloc_mlir_passes>)
add_test(NAME mlir.command
  COMMAND ${sources}/check-command $<TARGET_FILE:lanemalloc_cli> ${examples}/first.mlir)
add_test(NAME mlir.on_host COMMAND ${kit}/check host)
add_test(NAME mlir.on_gpu COMMAND ${kit}/check gpu)
set_tests_properties(mlir.passes mlir.command mlir.on_host PROPERTIES LABELS cpu TIMEOUT 300)
set_tests_properties(mlir.on_gpu PROPERTIES
  LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77 TIMEOUT 300)
