// Holds driver/hsa/api.hpp to ROCr's headers. To compile is to pass.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstddef>
#include <type_traits>

#include "driver/hsa/api.hpp"
#include "support/counterpart.hpp"

namespace lanemalloc::test {

namespace ours = detail::hsa;

#define LANEMALLOC_PAIR(theirs, own) \
  template <>                        \
  struct counterpart<theirs> : std::type_identity<own> {}
#define LANEMALLOC_PAIR_HANDLE(theirs, own)                                      \
  static_assert(sizeof(theirs) == sizeof(own) &&                                 \
                std::is_same_v<decltype(theirs::handle), decltype(own::value)>); \
  LANEMALLOC_PAIR(theirs, own)

LANEMALLOC_PAIR_HANDLE(hsa_agent_t, ours::agent);
LANEMALLOC_PAIR_HANDLE(hsa_amd_memory_pool_t, ours::pool);
LANEMALLOC_PAIR_HANDLE(hsa_amd_vmem_alloc_handle_t, ours::memory_handle);
LANEMALLOC_PAIR_HANDLE(hsa_signal_t, ours::signal);
LANEMALLOC_PAIR_HANDLE(hsa_code_object_reader_t, ours::reader);
LANEMALLOC_PAIR_HANDLE(hsa_executable_t, ours::executable);
LANEMALLOC_PAIR_HANDLE(hsa_loaded_code_object_t, ours::code_handle);
LANEMALLOC_PAIR_HANDLE(hsa_executable_symbol_t, ours::symbol);
LANEMALLOC_PAIR(hsa_queue_t, ours::ring);
LANEMALLOC_PAIR(hsa_amd_event_t, ours::event);
LANEMALLOC_PAIR(hsa_amd_memory_access_desc_t, ours::access_description);

#define LANEMALLOC_COMPARE(member, exported, ...) \
  static_assert(std::is_same_v<counterpart_t<decltype(&(exported))>, decltype(ours::api::member)>);
LANEMALLOC_HSA_FUNCTIONS(LANEMALLOC_COMPARE)
LANEMALLOC_HSA_VIRTUAL_MEMORY_FUNCTIONS(LANEMALLOC_COMPARE)

static_assert(ours::success == HSA_STATUS_SUCCESS);
static_assert(ours::error_general == HSA_STATUS_ERROR);
static_assert(ours::error_invalid_argument == HSA_STATUS_ERROR_INVALID_ARGUMENT);
static_assert(ours::error_invalid_allocation == HSA_STATUS_ERROR_INVALID_ALLOCATION);
static_assert(ours::error_out_of_resources == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
static_assert(ours::error_invalid_symbol_name == HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
static_assert(ours::error_memory_fault == HSA_STATUS_ERROR_MEMORY_FAULT);
static_assert(ours::system_ticks_per_second == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
static_assert(ours::system_virtual_memory == HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED);
static_assert(ours::agent_name == HSA_AGENT_INFO_NAME);
static_assert(ours::agent_device_type == HSA_AGENT_INFO_DEVICE);
static_assert(ours::agent_pci_location == HSA_AMD_AGENT_INFO_BDFID);
static_assert(ours::agent_product_name == HSA_AMD_AGENT_INFO_PRODUCT_NAME);
static_assert(ours::agent_pci_domain == HSA_AMD_AGENT_INFO_DOMAIN);
static_assert(ours::agent_memory_properties == HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES);
static_assert(ours::property_integrated == HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU);
static_assert(ours::agent_pool_access == HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
static_assert(ours::access_never_allowed == HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
static_assert(ours::agent_free_bytes == HSA_AMD_AGENT_INFO_MEMORY_AVAIL);
static_assert(ours::pool_segment == HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
static_assert(ours::pool_flags == HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
static_assert(ours::pool_bytes == HSA_AMD_MEMORY_POOL_INFO_SIZE);
static_assert(ours::pool_allocates == HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED);
static_assert(ours::pool_granule == HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE);
static_assert(ours::symbol_variable_address == HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
static_assert(ours::symbol_kernel_object == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
static_assert(ours::device_cpu == HSA_DEVICE_TYPE_CPU);
static_assert(ours::device_gpu == HSA_DEVICE_TYPE_GPU);
static_assert(ours::segment_global == HSA_AMD_SEGMENT_GLOBAL);
static_assert(ours::segment_group == HSA_AMD_SEGMENT_GROUP);
static_assert(ours::pool_for_arguments == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
static_assert(ours::pool_fine_grained == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
static_assert(ours::pool_coarse_grained == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
static_assert(ours::memory_pinned == MEMORY_TYPE_PINNED);
static_assert(ours::profile_full == HSA_PROFILE_FULL);
static_assert(ours::rounding_default == HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
static_assert(ours::condition_less == HSA_SIGNAL_CONDITION_LT);
static_assert(ours::wait_blocked == HSA_WAIT_STATE_BLOCKED);
static_assert(ours::queue_single_producer == HSA_QUEUE_TYPE_SINGLE);
static_assert(ours::no_size_hint == UINT32_MAX);
static_assert(ours::priority_high == HSA_AMD_QUEUE_PRIORITY_HIGH);
static_assert(ours::event_memory_fault == HSA_AMD_GPU_MEMORY_FAULT_EVENT);
static_assert(ours::event_reset == HSA_AMD_GPU_HW_EXCEPTION_EVENT);
static_assert(ours::ordered_barrier == (HSA_PACKET_TYPE_BARRIER_AND | ours::ordered_and_fenced));
static_assert(ours::access_description{}.permissions == HSA_ACCESS_PERMISSION_RW);
static_assert(ours::ordered_dispatch ==
              ((HSA_PACKET_TYPE_KERNEL_DISPATCH << HSA_PACKET_HEADER_TYPE) |
               (1 << HSA_PACKET_HEADER_BARRIER) |
               (HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE) |
               (HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE) |
               (3 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS
                  << (8 * offsetof(hsa_kernel_dispatch_packet_t, setup)))));

#define LANEMALLOC_SAME_PLACE(own, own_field, theirs, their_field) \
  static_assert(offsetof(ours::own, own_field) == offsetof(theirs, their_field))

static_assert(sizeof(ours::access_description) == sizeof(hsa_amd_memory_access_desc_t));
LANEMALLOC_SAME_PLACE(access_description, user, hsa_amd_memory_access_desc_t, agent_handle);
LANEMALLOC_SAME_PLACE(event, address, hsa_amd_event_t, memory_fault.virtual_address);
static_assert(sizeof(ours::ring) == sizeof(hsa_queue_t));
LANEMALLOC_SAME_PLACE(ring, packets, hsa_queue_t, base_address);
LANEMALLOC_SAME_PLACE(ring, doorbell, hsa_queue_t, doorbell_signal);
LANEMALLOC_SAME_PLACE(ring, size, hsa_queue_t, size);

using dispatch_t = hsa_kernel_dispatch_packet_t;
static_assert(sizeof(ours::dispatch_packet) == sizeof(dispatch_t));
LANEMALLOC_SAME_PLACE(dispatch_packet, group_threads, dispatch_t, workgroup_size_x);
LANEMALLOC_SAME_PLACE(dispatch_packet, grid_threads, dispatch_t, grid_size_x);
LANEMALLOC_SAME_PLACE(dispatch_packet, private_bytes, dispatch_t, private_segment_size);
LANEMALLOC_SAME_PLACE(dispatch_packet, group_bytes, dispatch_t, group_segment_size);
LANEMALLOC_SAME_PLACE(dispatch_packet, kernel_object, dispatch_t, kernel_object);
LANEMALLOC_SAME_PLACE(dispatch_packet, arguments, dispatch_t, kernarg_address);
LANEMALLOC_SAME_PLACE(dispatch_packet, completion, dispatch_t, completion_signal);
LANEMALLOC_SAME_PLACE(dispatch_packet, completion, hsa_barrier_and_packet_t, completion_signal);

}  // namespace lanemalloc::test
