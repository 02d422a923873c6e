add_library(lanemalloc STATIC
  common/address_space.cpp
  common/background_task.cpp
  common/binary_notes.cpp
  common/loaded_library.cpp
  common/sizes.cpp
  diagnostics/call_site.cpp
  diagnostics/heap_reader.cpp
  diagnostics/inspection.cpp
  diagnostics/json.cpp
  diagnostics/live_history.cpp
  diagnostics/messages.cpp
  diagnostics/occupancy.cpp
  diagnostics/profile_file.cpp
  diagnostics/reporter.cpp
  diagnostics/site_reader.cpp
  diagnostics/stats_file.cpp
  diagnostics/summary.cpp
  diagnostics/timeline.cpp
  diagnostics/trace.cpp
  diagnostics/verifier.cpp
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
  driver/launcher.cpp
  heap/c_api.cpp
  heap/exit_status.cpp
  heap/final_report.cpp
  heap/heap.cpp
  heap/heap_link.cpp
  heap/heap_memory.cpp
  heap/heap_plan.cpp
  heap/live_heaps.cpp
  heap/maintenance_runner.cpp
  heap/option_table.cpp
  heap/owner.cpp
  heap/pack.cpp
  heap/profiler.cpp
  heap/scoped_heap.cpp
  heap/service_thread.cpp
  heap/site_memory.cpp
  heap/trimmer.cpp
  host_calls/builtin_calls.cpp
  host_calls/call_dispatcher.cpp
  host_calls/device_arena.cpp
  host_calls/host_server.cpp)
add_library(lanemalloc::lanemalloc ALIAS lanemalloc)
lanemalloc_embed_ptx(lanemalloc maintenance_image heap/maintenance_kernel.cu WITH_MACHINE_CODE)
lanemalloc_embed_ptx(lanemalloc pack_image heap/pack_kernel.cu WITH_MACHINE_CODE)
lanemalloc_embed_code_objects(lanemalloc maintenance_code_objects heap/maintenance_kernel_amdgcn.cpp)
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

# For the command and for relinking. The library itself needs no other.
if(LANEMALLOC_BUILD_CLI OR LANEMALLOC_HAS_CUDA)
  find_path(LANEMALLOC_XXHASH_INCLUDE xxhash.h REQUIRED)
  add_library(lanemalloc_cache OBJECT EXCLUDE_FROM_ALL common/digest.cpp common/disk_cache.cpp)
  target_include_directories(lanemalloc_cache PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(lanemalloc_cache SYSTEM PRIVATE ${LANEMALLOC_XXHASH_INCLUDE})
  lanemalloc_hide_symbols(lanemalloc_cache)
endif()
