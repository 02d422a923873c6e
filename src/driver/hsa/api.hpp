// The part of the HSA runtime's API that lanemalloc uses, declared here so that building needs no
// ROCm and running needs no runtime. tests/driver/hsa/declarations.cpp holds it to ROCr's headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace lanemalloc::detail::hsa {

// Zero stands for none.
template <class Tag>
struct handle {
  std::uint64_t value = 0;
};

using status = int;
using agent = handle<struct agent_tag>;
using pool = handle<struct pool_tag>;
using memory_handle = handle<struct memory_tag>;
using signal = handle<struct signal_tag>;
using reader = handle<struct reader_tag>;
using executable = handle<struct executable_tag>;
using code_handle = handle<struct code_tag>;
using symbol = handle<struct symbol_tag>;

constexpr status success = 0;
constexpr status error_general = 0x1000;
constexpr status error_invalid_argument = 0x1001;
constexpr status error_invalid_allocation = 0x1003;
constexpr status error_out_of_resources = 0x1008;
constexpr status error_invalid_symbol_name = 0x1013;
constexpr status error_memory_fault = 43;

// Each attribute is followed by the type of its value.
constexpr int system_ticks_per_second = 3;       // uint64_t
constexpr int system_virtual_memory = 0x205;     // bool
constexpr int agent_name = 0;                    // char[64]
constexpr int agent_device_type = 17;            // int
constexpr int agent_pci_location = 0xa006;       // uint32_t
constexpr int agent_product_name = 0xa009;       // char[64]
constexpr int agent_pci_domain = 0xa00f;         // uint32_t
constexpr int agent_free_bytes = 0xa015;         // uint64_t
constexpr int agent_memory_properties = 0xa114;  // uint8_t[8]
constexpr int agent_pool_access = 0;             // int
constexpr int pool_segment = 0;                  // int
constexpr int pool_flags = 1;                    // uint32_t
constexpr int pool_bytes = 2;                    // size_t
constexpr int pool_allocates = 5;                // bool
constexpr int pool_granule = 6;                  // size_t
constexpr int symbol_variable_address = 21;      // uint64_t
constexpr int symbol_kernel_object = 22;         // uint64_t

constexpr int device_cpu = 0;
constexpr int device_gpu = 1;
constexpr int access_never_allowed = 0;
constexpr std::uint8_t property_integrated = 1;
constexpr int segment_global = 0;
constexpr int segment_group = 3;
constexpr std::uint32_t pool_for_arguments = 1;
constexpr std::uint32_t pool_fine_grained = 2;
constexpr std::uint32_t pool_coarse_grained = 4;
constexpr int memory_pinned = 1;
constexpr int profile_full = 1;
constexpr int rounding_default = 0;
constexpr int condition_less = 2;
constexpr int wait_blocked = 0;
constexpr std::uint32_t queue_single_producer = 1;
constexpr std::uint32_t no_size_hint = 0xffff'ffff;
constexpr int priority_high = 2;
constexpr int event_memory_fault = 0;
constexpr int event_reset = 1;

struct access_description {
  int permissions = 3;  // read and write
  agent user;
};

struct ring {
  std::uint32_t type;
  std::uint32_t features;
  void* packets;
  signal doorbell;
  std::uint32_t size;
  std::uint32_t reserved;
  std::uint64_t id;
};

struct dispatch_packet {
  std::uint32_t header_and_setup = 0;
  std::array<std::uint16_t, 3> group_threads{};
  std::uint16_t reserved = 0;
  std::array<std::uint32_t, 3> grid_threads{};
  std::uint32_t private_bytes = 0;
  std::uint32_t group_bytes = 0;
  std::uint64_t kernel_object = 0;
  void* arguments = nullptr;
  std::uint64_t also_reserved = 0;
  signal completion;
};

// A packet with this starts once earlier ones have ended, and acquires and releases at system
// scope, which is what makes coarse-grained memory coherent with the host.
constexpr std::uint32_t ordered_and_fenced = (1 << 8) | (2 << 9) | (2 << 11);
// In three dimensions.
constexpr std::uint32_t ordered_dispatch = 2 | ordered_and_fenced | (3 << 16);
// It has a dispatch's place for its signal, and with nothing to wait for, zero elsewhere.
constexpr std::uint32_t ordered_barrier = 3 | ordered_and_fenced;

// The start of every event. Only a memory fault has the address.
struct event {
  int type;
  agent source;
  std::uint64_t address;
};

// X(member, exported symbol, result, parameters)
// clang-format off
#define LANEMALLOC_HSA_FUNCTIONS(X)                                                                \
  X(init, hsa_init, status, void)                                                                  \
  X(status_string, hsa_status_string, status, status, const char**)                                \
  X(system_info, hsa_system_get_info, status, int, void*)                                          \
  X(on_event, hsa_amd_register_system_event_handler, status, status (*)(const event*, void*),      \
    void*)                                                                                         \
  X(each_agent, hsa_iterate_agents, status, status (*)(agent, void*), void*)                       \
  X(agent_info, hsa_agent_get_info, status, agent, int, void*)                                     \
  X(each_pool, hsa_amd_agent_iterate_memory_pools, status, agent, status (*)(pool, void*), void*)  \
  X(pool_info, hsa_amd_memory_pool_get_info, status, pool, int, void*)                             \
  X(agent_pool_info, hsa_amd_agent_memory_pool_get_info, status, agent, pool, int, void*)          \
  X(pool_allocate, hsa_amd_memory_pool_allocate, status, pool, std::size_t, std::uint32_t, void**) \
  X(pool_free, hsa_amd_memory_pool_free, status, void*)                                            \
  X(allow_access, hsa_amd_agents_allow_access, status, std::uint32_t, const agent*,                \
    const std::uint32_t*, const void*)                                                             \
  X(copy, hsa_amd_memory_async_copy, status, void*, agent, const void*, agent, std::size_t,        \
    std::uint32_t, const signal*, signal)                                                          \
  X(signal_create, hsa_signal_create, status, std::int64_t, std::uint32_t, const agent*, signal*)  \
  X(signal_destroy, hsa_signal_destroy, status, signal)                                            \
  X(signal_load, hsa_signal_load_scacquire, std::int64_t, signal)                                  \
  X(signal_store, hsa_signal_store_screlease, void, signal, std::int64_t)                          \
  X(signal_wait, hsa_signal_wait_scacquire, std::int64_t, signal, int, std::int64_t,               \
    std::uint64_t, int)                                                                            \
  X(queue_create, hsa_queue_create, status, agent, std::uint32_t, std::uint32_t,                   \
    void (*)(status, ring*, void*), void*, std::uint32_t, std::uint32_t, ring**)                   \
  X(queue_destroy, hsa_queue_destroy, status, ring*)                                               \
  X(queue_set_priority, hsa_amd_queue_set_priority, status, ring*, int)                            \
  X(load_read_index, hsa_queue_load_read_index_scacquire, std::uint64_t, const ring*)              \
  X(store_write_index, hsa_queue_store_write_index_screlease, void, const ring*, std::uint64_t)    \
  X(reader_create, hsa_code_object_reader_create_from_memory, status, const void*, std::size_t,    \
    reader*)                                                                                       \
  X(reader_destroy, hsa_code_object_reader_destroy, status, reader)                                \
  X(executable_create, hsa_executable_create_alt, status, int, int, const char*, executable*)      \
  X(executable_load, hsa_executable_load_agent_code_object, status, executable, agent, reader,     \
    const char*, code_handle*)                                                                     \
  X(executable_freeze, hsa_executable_freeze, status, executable, const char*)                     \
  X(executable_destroy, hsa_executable_destroy, status, executable)                                \
  X(find_symbol, hsa_executable_get_symbol_by_name, status, executable, const char*, const agent*, \
    symbol*)                                                                                       \
  X(symbol_info, hsa_executable_symbol_get_info, status, symbol, int, void*)

// These came with ROCm 6.0.
#define LANEMALLOC_HSA_VIRTUAL_MEMORY_FUNCTIONS(X)                                                 \
  X(address_reserve, hsa_amd_vmem_address_reserve, status, void**, std::size_t, std::uint64_t,     \
    std::uint64_t)                                                                                 \
  X(address_free, hsa_amd_vmem_address_free, status, void*, std::size_t)                           \
  X(memory_create, hsa_amd_vmem_handle_create, status, pool, std::size_t, int, std::uint64_t,      \
    memory_handle*)                                                                                \
  X(memory_release, hsa_amd_vmem_handle_release, status, memory_handle)                            \
  X(memory_map, hsa_amd_vmem_map, status, void*, std::size_t, std::size_t, memory_handle,          \
    std::uint64_t)                                                                                 \
  X(memory_unmap, hsa_amd_vmem_unmap, status, void*, std::size_t)                                  \
  X(memory_set_access, hsa_amd_vmem_set_access, status, void*, std::size_t,                        \
    const access_description*, std::size_t)
// clang-format on

struct api {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): a type and a name
#define LANEMALLOC_DECLARE(member, exported, result, ...) result (*member)(__VA_ARGS__) = nullptr;
  LANEMALLOC_HSA_FUNCTIONS(LANEMALLOC_DECLARE)
  LANEMALLOC_HSA_VIRTUAL_MEMORY_FUNCTIONS(LANEMALLOC_DECLARE)
#undef LANEMALLOC_DECLARE

  bool is_installed = false;
  std::array<char, 400> load_error{};  // empty unless a file was found, and did not load
  const char* missing_symbol = nullptr;
  bool has_virtual_memory_calls = false;
};

// Opens the runtime on first use, without calling it. It stays open until the process ends.
const api& runtime() noexcept;

// Such as "HSA_STATUS_ERROR_OUT_OF_RESOURCES". Valid until the thread's next call.
const char* error_name(status code) noexcept;
// These throw `lanemalloc::error`. The second does nothing if `code` is success.
[[noreturn]] void fail(const std::string& reason);
void check(status code, const char* call);

}  // namespace lanemalloc::detail::hsa
