// The fake runtime's allocations, mappings and copies.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "driver/hsa/double/state.hpp"

namespace fake_hsa {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

memory kind_of(const pool& from) {
  if (from.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) return memory::for_arguments;
  return from.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED ? memory::fine_grained
                                                                   : memory::coarse_grained;
}

// New memory is not zero. Only the ends are written, which keeps a large piece cheap.
void soil(char* start, std::size_t bytes) {
  const std::size_t part = std::min<std::size_t>(bytes, 8 * page_bytes);
  std::memset(start, 0xcd, part);
  std::memset(start + bytes - part, 0xcd, part);
}

hsa_status_t take_memory(std::uint64_t owner, std::size_t bytes) {
  const std::size_t total = now().description.total_bytes;
  if (bytes > total) return HSA_STATUS_ERROR_INVALID_ALLOCATION;
  if (bytes > total - now().used[owner]) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  now().used[owner] += bytes;
  return HSA_STATUS_SUCCESS;
}

void drop_if_unused(std::uint64_t handle) {
  const physical_memory& piece = now().physical.at(handle);
  if (piece.is_mapped || !piece.is_released) return;
  now().used[piece.owner] -= piece.bytes;
  now().physical.erase(handle);
}

bool overlaps_a_region(char* start, std::size_t bytes) {
  const auto above = now().regions.lower_bound(start + bytes);
  return above != now().regions.begin() &&
         std::prev(above)->first + std::prev(above)->second.bytes > start;
}

region* find_mapping(void* start, std::size_t bytes) {
  const auto found = now().regions.find(static_cast<char*>(start));
  const bool is_exact =
      found != now().regions.end() && found->second.handle != 0 && found->second.bytes == bytes;
  return is_exact ? &found->second : nullptr;
}

}  // namespace

// Never aligned to more than a page, since no more is promised.
char* map_pages(std::size_t bytes, int protection) {
  auto* const start = static_cast<char*>(
      mmap(nullptr, bytes + page_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(start) % huge_page_bytes == 0;
  munmap(is_aligned ? start : start + bytes, page_bytes);
  return is_aligned ? start + page_bytes : start;
}

memory reach(std::uint64_t agent, const void* start, std::size_t bytes) {
  auto* next = const_cast<char*>(static_cast<const char*>(start));
  memory kind = memory::unreachable;
  for (const char* const end = next + bytes; next < end;) {
    const auto above = now().regions.upper_bound(next);
    if (above == now().regions.begin()) return memory::unreachable;
    const auto& [first, found] = *std::prev(above);
    if (first + found.bytes <= next || !found.users.contains(agent)) return memory::unreachable;
    kind = found.kind;
    next = first + found.bytes;
  }
  return kind;
}

extern "C" {

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t memory_pool, size_t size,
                                          uint32_t flags, void** ptr) {
  FAKE_HSA_ENTER();
  const pool* const from = find_pool(memory_pool);
  if (from == nullptr || from->segment != HSA_AMD_SEGMENT_GLOBAL) {
    return self.breaks("the pool must allow allocation");
  }
  if (size == 0 || flags != 0) return self.breaks("a size, and no flags");
  size = (size + page_bytes - 1) / page_bytes * page_bytes;
  if (const hsa_status_t taken = take_memory(from->owner, size); taken != 0) return taken;
  char* const start = map_pages(size, PROT_READ | PROT_WRITE);
  soil(start, size);
  now().regions[start] = {size, from->owner, kind_of(*from), {from->owner}};
  *ptr = start;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_free(void* ptr) {
  FAKE_HSA_ENTER();
  const auto found = now().regions.find(static_cast<char*>(ptr));
  if (found == now().regions.end() || found->second.handle != 0) {
    return self.breaks("only an allocation can be freed");
  }
  now().used[found->second.owner] -= found->second.bytes;
  munmap(ptr, found->second.bytes);
  now().regions.erase(found);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t num_agents, const hsa_agent_t* agents,
                                         const uint32_t* flags, const void* ptr) {
  FAKE_HSA_ENTER();
  const auto found = now().regions.find(const_cast<char*>(static_cast<const char*>(ptr)));
  if (num_agents == 0 || flags != nullptr || found == now().regions.end()) {
    return self.breaks("agents, no flags, and an allocation");
  }
  for (uint32_t index = 0; index < num_agents; ++index) {
    found->second.users.insert(agents[index].handle);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_async_copy(void* dst, hsa_agent_t dst_agent, const void* src,
                                       hsa_agent_t src_agent, size_t size, uint32_t num_dep_signals,
                                       const hsa_signal_t* dep_signals,
                                       hsa_signal_t completion_signal) {
  FAKE_HSA_ENTER();
  const std::uint64_t engine = is_gpu(src_agent.handle) ? src_agent.handle : dst_agent.handle;
  const auto done = now().signals.find(completion_signal.handle);
  if (done == now().signals.end() || num_dep_signals != 0 || dep_signals != nullptr) {
    return self.breaks("a signal to complete, and here none to wait for");
  }
  if (size == 0) return self.breaks("a copy of nothing never completes");
  if (reach(engine, dst, size) == memory::unreachable ||
      reach(engine, src, size) == memory::unreachable) {
    return self.breaks("the GPU must have access to both ranges");
  }
  done->second.on_wait = [=, is_spoiled = std::exchange(now().spoils_copy, false)] {
    if (!is_spoiled) std::memcpy(dst, src, size);
    now().with_stale_caches.insert(dst_agent.handle);
    done->second.value = is_spoiled ? -1 : done->second.value - 1;
  };
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_address_reserve(void** va, size_t size, uint64_t /*address*/,
                                          uint64_t flags) {
  FAKE_HSA_ENTER();
  if (!now().description.virtual_memory) return self.breaks("the system must support it");
  if (size == 0 || size % page_bytes != 0 || flags != 0)
    return self.breaks("whole pages, no flags");
  *va = map_pages(size, PROT_NONE);
  now().reservations[static_cast<char*>(*va)] = size;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_address_free(void* va, size_t size) {
  FAKE_HSA_ENTER();
  const auto found = now().reservations.find(static_cast<char*>(va));
  if (found == now().reservations.end() || found->second != size) {
    return self.breaks("exactly one reserved range");
  }
  if (overlaps_a_region(found->first, size)) return self.breaks("nothing may still be mapped");
  munmap(va, size);
  now().reservations.erase(found);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool, size_t size,
                                        hsa_amd_memory_type_t /*type*/, uint64_t flags,
                                        hsa_amd_vmem_alloc_handle_t* memory_handle) {
  FAKE_HSA_ENTER();
  const auto* const from = find_pool(pool);
  if (from == nullptr || !is_gpu(from->owner) || kind_of(*from) != memory::coarse_grained) {
    return self.breaks("here, only a GPU's coarse-grained pool");
  }
  if (size == 0 || size % now().description.granule != 0 || flags != 0) {
    return self.breaks("whole granules, no flags");
  }
  if (const hsa_status_t taken = take_memory(from->owner, size); taken != 0) return taken;
  memory_handle->handle = ++now().last_handle;
  now().physical[memory_handle->handle] = {size, from->owner};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_handle_release(hsa_amd_vmem_alloc_handle_t memory_handle) {
  FAKE_HSA_ENTER();
  const auto found = now().physical.find(memory_handle.handle);
  if (found == now().physical.end() || std::exchange(found->second.is_released, true)) {
    return self.breaks("a live handle");
  }
  drop_if_unused(memory_handle.handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_map(void* va, size_t size, size_t in_offset,
                              hsa_amd_vmem_alloc_handle_t memory_handle, uint64_t flags) {
  FAKE_HSA_ENTER();
  auto* const start = static_cast<char*>(va);
  const auto piece = now().physical.find(memory_handle.handle);
  if (piece == now().physical.end() || piece->second.bytes != size || in_offset + flags != 0) {
    return self.breaks("the whole of a handle's memory, no flags");
  }
  if (reinterpret_cast<std::uintptr_t>(va) % now().description.granule != 0) {
    return self.breaks("the address must be aligned to a granule");
  }
  const auto above = now().reservations.upper_bound(start);
  if (above == now().reservations.begin() ||
      std::prev(above)->first + std::prev(above)->second < start + size) {
    return self.breaks("it must lie in a reserved range");
  }
  if (overlaps_a_region(start, size)) return self.breaks("it must not overlap a mapping");
  piece->second.is_mapped = true;
  now().regions[start] = {size, piece->second.owner, memory::coarse_grained, {}, piece->first};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_set_access(void* va, size_t size,
                                     const hsa_amd_memory_access_desc_t* desc, size_t desc_cnt) {
  FAKE_HSA_ENTER();
  region* const mapped = find_mapping(va, size);
  if (mapped == nullptr) return self.breaks("exactly one mapping");
  if (desc_cnt != 1 || desc->permissions != HSA_ACCESS_PERMISSION_RW ||
      !is_gpu(desc->agent_handle.handle)) {
    return self.breaks("here, one GPU that reads and writes");
  }
  mprotect(va, size, PROT_READ | PROT_WRITE);
  if (mapped->users.empty()) soil(static_cast<char*>(va), size);
  mapped->users.insert(desc->agent_handle.handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_unmap(void* va, size_t size) {
  FAKE_HSA_ENTER();
  const region* const mapped = find_mapping(va, size);
  if (mapped == nullptr) return self.breaks("exactly one mapping");
  now().physical.at(mapped->handle).is_mapped = false;
  drop_if_unused(mapped->handle);
  now().regions.erase(static_cast<char*>(va));
  const void* const cleared =
      mmap(va, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  return cleared == va ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

}  // extern "C"
}  // namespace fake_hsa
