add_library(lanemalloc STATIC
  common/loaded_library.cpp
  driver/cuda/api.cpp
  driver/cuda/binding.cpp
  driver/cuda/context.cpp
  driver/cuda/driver.cpp
  driver/cuda/kernel.cpp
  driver/cuda/launcher.cpp
  driver/cuda/primary_context.cpp
  driver/driver.cpp
  driver/host/driver.cpp
  driver/host/launcher.cpp
  driver/hsa/api.cpp
  driver/hsa/driver.cpp
  driver/hsa/gpu.cpp
  driver/hsa/heaps.cpp
  driver/hsa/hip.cpp
  driver/hsa/launcher.cpp
  driver/hsa/metadata.cpp
  driver/hsa/module.cpp
  driver/hsa/progress.cpp
  driver/hsa/queue.cpp
  runtime/address_space.cpp
  runtime/background_task.cpp
  runtime/builtin_calls.cpp
  runtime/c_api.cpp
  runtime/call_dispatcher.cpp
  runtime/census.cpp
  runtime/device_arena.cpp
  runtime/errand_runner.cpp
  runtime/exit_hook.cpp
  runtime/heap.cpp
  runtime/heap_link.cpp
  runtime/heap_memory.cpp
  runtime/heap_plan.cpp
  runtime/heap_reader.cpp
  runtime/host_server.cpp
  runtime/inspection.cpp
  runtime/messages.cpp
  runtime/option_table.cpp
  runtime/owner.cpp
  runtime/reporter.cpp
  runtime/scoped_heap.cpp
  runtime/service_thread.cpp
  runtime/sizes.cpp
  runtime/stats_file.cpp
  runtime/summary.cpp
  runtime/trace.cpp
  runtime/trimmer.cpp
  runtime/verifier.cpp)
add_library(lanemalloc::lanemalloc ALIAS lanemalloc)
lanemalloc_embed_ptx(lanemalloc errand_image runtime/errand_kernel.cu WITH_MACHINE_CODE)
lanemalloc_embed_code_objects(lanemalloc errand_code_objects runtime/errand_kernel_amdgcn.cpp)
if(LANEMALLOC_HAS_CUDA)
  # For NVTX, which is headers alone.
  target_include_directories(lanemalloc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

target_include_directories(lanemalloc
  PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE
    ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(lanemalloc PUBLIC cxx_std_17 PRIVATE cxx_std_20)
target_link_libraries(lanemalloc PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})

# Each executable or shared library that links this gets a copy of its own, and the copies may be of
# different versions: the dynamic linker must not mix them.
lanemalloc_hide_symbols(lanemalloc)
