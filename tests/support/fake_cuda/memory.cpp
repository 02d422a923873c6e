// The fake driver's entry points for memory.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "support/fake_cuda/state.hpp"

namespace fake_cuda {
namespace {

void* pointer(cu::address address) { return reinterpret_cast<void*>(address); }

cu::address map_anonymous(std::size_t bytes, int protection) {
  return reinterpret_cast<cu::address>(
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

// Fresh device memory is not zero. A heap's metadata lies within this much of a range's start.
void scribble(cu::address start, std::size_t bytes) {
  std::memset(pointer(start), 0xa5, std::min(bytes, std::size_t{4} << 20));
}

bool in_granules(std::size_t value) { return value % state.description.granule == 0; }

std::size_t free_bytes(int device) {
  const device_state& of = state.devices.at(device);
  return state.description.total_bytes - of.used - of.used_by_others;
}

bool take_memory(int device, std::size_t bytes) {
  if (bytes > free_bytes(device)) return false;
  state.devices.at(device).used += bytes;
  return true;
}

bool is_reserved(cu::address start, std::size_t bytes) {
  return std::ranges::any_of(state.reservations, [&](const auto& range) {
    return range.first <= start && start + bytes <= range.first + range.second;
  });
}

bool overlaps_mapping(cu::address start, std::size_t bytes) {
  return std::ranges::any_of(state.mappings, [&](const auto& range) {
    return range.first < start + bytes && start < range.first + range.second.bytes;
  });
}

}  // namespace

extern "C" {

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    *free = free_bytes(context.device);
    *total = state.description.total_bytes;
    return cu::success;
  });
}

int cuMemAlloc_v2(cu::address* start, std::size_t bytes) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if (!take_memory(context.device, bytes)) return error_out_of_memory;
    *start = map_anonymous(bytes + 4096, PROT_READ | PROT_WRITE) + 256;  // as little as is promised
    scribble(*start, bytes);
    context.allocations[*start] = bytes;
    return cu::success;
  });
}

int cuMemFree_v2(cu::address start) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    const auto freed = context.allocations.extract(start);
    if (!freed) return refuse("freeing memory of another context");
    munmap(pointer(start - 256), freed.mapped() + 4096);
    state.devices.at(context.device).used -= freed.mapped();
    return cu::success;
  });
}

int cuMemHostRegister_v2(void* host, std::size_t /*bytes*/, unsigned flags) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    if ((flags & cu::register_device_map) == 0) return refuse("a mailbox that is not mapped");
    return context.registrations.insert(host).second ? cu::success : refuse("registering twice");
  });
}

int cuMemHostUnregister(void* host) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    return context.registrations.erase(host) == 1 ? cu::success : refuse("not registered");
  });
}

int cuMemHostGetDevicePointer_v2(cu::address* device, void* host, unsigned /*flags*/) {
  return call_in_context(__func__, [&](cu::context_object& context) {
    *device = reinterpret_cast<cu::address>(host);
    return context.registrations.contains(host) ? cu::success : refuse("not registered");
  });
}

int cuMemcpyHtoDAsync_v2(cu::address to, const void* from, std::size_t bytes, cu::stream stream) {
  return call_in_context(__func__, [&](cu::context_object&) {
    std::memcpy(pointer(to), from, bytes);
    return stream != nullptr ? cu::success : refuse("a copy on the default stream");
  });
}

// A copy engine may read what a kernel is writing, which is no race of the program's.
[[gnu::no_sanitize("thread")]] static void sample(void* to, const void* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; ++at) {
    static_cast<char*>(to)[at] = static_cast<const volatile char*>(from)[at];
  }
}

int cuMemcpyDtoHAsync_v2(void* to, cu::address from, std::size_t bytes, cu::stream stream) {
  return call_in_context(__func__, [&](cu::context_object&) {
    sample(to, pointer(from), bytes);
    return stream != nullptr ? cu::success : refuse("a copy on the default stream");
  });
}

int cuMemcpyDtoH_v2(void* to, cu::address from, std::size_t bytes) {
  return call_in_context(__func__, [&](cu::context_object&) {
    sample(to, pointer(from), bytes);
    return cu::success;
  });
}

// The only attribute is the device.
int cuPointerGetAttribute(int* device, int /*attribute*/, cu::address address) {
  return call(__func__, [&] {
    *device = on_host;
    for (const auto& [start, memory] : state.mappings) {
      if (address - start < memory.bytes) *device = memory.device;
    }
    for (const device_state& each : state.devices) {
      for (const auto& [start, bytes] : each.primary.allocations) {
        if (address - start < bytes) *device = each.primary.device;
      }
    }
    return *device == on_host ? error_invalid_value : cu::success;
  });
}

int cuMemGetAllocationGranularity(std::size_t* granule, const cu::allocation_properties*, int) {
  return call(__func__, [&] {
    *granule = state.description.granule;
    return state.description.virtual_memory ? cu::success : refuse("no virtual memory");
  });
}

int cuMemAddressReserve(cu::address* start, std::size_t bytes, std::size_t /*alignment*/,
                        cu::address /*hint*/, unsigned long long /*flags*/) {
  return call(__func__, [&] {
    if (!state.description.virtual_memory) return refuse("no virtual memory");
    if (!in_granules(bytes)) return refuse("reserving part of a granule");
    const std::size_t granule = state.description.granule;
    const cu::address padded = map_anonymous(bytes + granule, PROT_NONE);
    *start = (padded + granule - 1) / granule * granule;
    if (*start != padded) munmap(pointer(padded), *start - padded);
    munmap(pointer(*start + bytes), padded + granule - *start);
    state.reservations[*start] = bytes;
    return cu::success;
  });
}

int cuMemAddressFree(cu::address start, std::size_t bytes) {
  return call(__func__, [&] {
    if (overlaps_mapping(start, bytes)) return refuse("freeing a range that is still mapped");
    const auto freed = state.reservations.extract(start);
    if (!freed || freed.mapped() != bytes) return refuse("freeing what was not reserved");
    munmap(pointer(start), bytes);
    return cu::success;
  });
}

int cuMemCreate(cu::memory_handle* handle, std::size_t bytes,
                const cu::allocation_properties* properties, unsigned long long /*flags*/) {
  return call(__func__, [&] {
    if (bytes == 0 || !in_granules(bytes)) return refuse("creating part of a granule");
    if (properties->where.id < 0) return refuse("creating memory nowhere");
    const int device =
        properties->where.type == cu::location_host_node ? on_host : properties->where.id;
    if (device != on_host && !take_memory(device, bytes)) return error_out_of_memory;
    *handle = ++state.last_id;
    state.handles[*handle] = {.device = device, .bytes = bytes};
    return cu::success;
  });
}

int cuMemRelease(cu::memory_handle handle) {
  return call(__func__, [&] {
    const auto released = state.handles.extract(handle);
    if (!released) return refuse("releasing an unknown handle");
    const physical_memory& memory = released.mapped();
    if (memory.device != on_host) state.devices.at(memory.device).used -= memory.bytes;
    return cu::success;
  });
}

int cuMemMap(cu::address start, std::size_t bytes, std::size_t /*offset*/, cu::memory_handle handle,
             unsigned long long /*flags*/) {
  return call(__func__, [&] {
    const auto memory = state.handles.find(handle);
    if (memory == state.handles.end() || memory->second.bytes != bytes || !in_granules(start) ||
        !is_reserved(start, bytes) || overlaps_mapping(start, bytes)) {
      return refuse("a mapping that does not fit");
    }
    state.mappings[start] = memory->second;
    state.largest_mapping = std::max(state.largest_mapping, bytes);
    return cu::success;
  });
}

int cuMemSetAccess(cu::address start, std::size_t bytes, const cu::access_description* access,
                   std::size_t count) {
  return call(__func__, [&] {
    // Host memory is of use only if it is opened to both sides.
    const bool for_both = count == 2 && access[0].where.type != cu::location_host_node &&
                          access[1].where.type == cu::location_host_node;
    const int owner = for_both ? on_host : access->where.id;
    bool is_fresh = false;
    cu::address at = start;
    while (at < start + bytes) {
      const auto mapped = state.mappings.find(at);
      if (mapped == state.mappings.end()) break;
      physical_memory& memory = mapped->second;
      is_fresh = memory.users.empty();
      if (memory.device != owner && (is_fresh || !state.description.are_peers)) break;
      memory.users.insert(access->where.id);
      at += memory.bytes;
    }
    if (at != start + bytes) return refuse("access to other than whole mappings of the device");
    mprotect(pointer(start), bytes, PROT_READ | PROT_WRITE);
    if (is_fresh) scribble(start, bytes);
    return cu::success;
  });
}

int cuMemUnmap(cu::address start, std::size_t bytes) {
  return call(__func__, [&] {
    const auto mapped = state.mappings.extract(start);
    if (!mapped || mapped.mapped().bytes != bytes) return refuse("unmapping part of a mapping");
    madvise(pointer(start), bytes, MADV_DONTNEED);
    mprotect(pointer(start), bytes, PROT_NONE);
    return cu::success;
  });
}

}  // extern "C"
}  // namespace fake_cuda
