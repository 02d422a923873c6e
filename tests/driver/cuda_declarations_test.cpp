// Holds driver/cuda/api.hpp to the toolkit's cuda.h.
#include <cuda.h>
#include <gtest/gtest.h>

#include <cstring>
#include <type_traits>

#include "driver/cuda/api.hpp"
#include "support/counterpart.hpp"

namespace lanemalloc::test {

namespace ours = lanemalloc::detail::cuda;

template <>
struct counterpart<CUcontext> : std::type_identity<ours::context> {};
template <>
struct counterpart<CUstream> : std::type_identity<ours::stream> {};
template <>
struct counterpart<CUevent> : std::type_identity<ours::event> {};
template <>
struct counterpart<CUmodule> : std::type_identity<ours::module_handle> {};
template <>
struct counterpart<CUfunction> : std::type_identity<ours::function> {};
template <>
struct counterpart<CUmemAllocationProp> : std::type_identity<ours::allocation_properties> {};
template <>
struct counterpart<CUmemAccessDesc> : std::type_identity<ours::access_description> {};

#define LANEMALLOC_SPELLING(symbol) #symbol

// cuda.h renames a function that has a later version, so a name that it leaves alone is current.
TEST(cuda_declarations, functions_have_the_same_symbols_and_types) {
#define LANEMALLOC_COMPARE(member, symbol, ...)                                                   \
  static_assert(std::is_same_v<counterpart_t<decltype(&(symbol))>, decltype(ours::api::member)>); \
  EXPECT_STREQ(#symbol, LANEMALLOC_SPELLING(symbol));
  LANEMALLOC_CUDA_FUNCTIONS(LANEMALLOC_COMPARE)
}

TEST(cuda_declarations, constants_have_the_same_values) {
  EXPECT_EQ(ours::success, int{CUDA_SUCCESS});
  EXPECT_EQ(ours::error_out_of_memory, int{CUDA_ERROR_OUT_OF_MEMORY});
  EXPECT_EQ(ours::attribute_virtual_memory,
            int{CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED});
  EXPECT_EQ(ours::error_not_ready, int{CUDA_ERROR_NOT_READY});
  EXPECT_EQ(ours::attribute_architecture_major, int{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR});
  EXPECT_EQ(ours::attribute_architecture_minor, int{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR});
#if CUDA_VERSION >= 12020
  EXPECT_EQ(ours::attribute_host_node, int{CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID});
  EXPECT_EQ(ours::location_host_node, int{CU_MEM_LOCATION_TYPE_HOST_NUMA});
#endif
  EXPECT_EQ(ours::limit_stack_size, int{CU_LIMIT_STACK_SIZE});
  EXPECT_EQ(ours::jit_max_registers, int{CU_JIT_MAX_REGISTERS});
  EXPECT_EQ(ours::jit_error_log, int{CU_JIT_ERROR_LOG_BUFFER});
  EXPECT_EQ(ours::jit_error_log_bytes, int{CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES});
  EXPECT_EQ(ours::capture_mode_relaxed, int{CU_STREAM_CAPTURE_MODE_RELAXED});
  EXPECT_EQ(ours::granularity_minimum, int{CU_MEM_ALLOC_GRANULARITY_MINIMUM});
  EXPECT_EQ(ours::capture_status_none, int{CU_STREAM_CAPTURE_STATUS_NONE});
  EXPECT_EQ(ours::event_without_timing, unsigned{CU_EVENT_DISABLE_TIMING});
  EXPECT_EQ(ours::stream_non_blocking, unsigned{CU_STREAM_NON_BLOCKING});
  EXPECT_EQ(ours::register_portable, unsigned{CU_MEMHOSTREGISTER_PORTABLE});
  EXPECT_EQ(ours::register_device_map, unsigned{CU_MEMHOSTREGISTER_DEVICEMAP});
}

template <class Ours, class Theirs>
bool same_bytes(const Ours& a, const Theirs& b) {
  static_assert(sizeof a == sizeof b && std::has_unique_object_representations_v<Ours>);
  return std::memcmp(&a, &b, sizeof a) == 0;
}

TEST(cuda_declarations, structures_have_the_same_bytes) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = 5;
  EXPECT_TRUE(same_bytes(ours::allocation_properties{.where = {.id = 5}}, properties));

  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  EXPECT_TRUE(same_bytes(ours::access_description{.where = {.id = 5}}, access));
}

}  // namespace lanemalloc::test
