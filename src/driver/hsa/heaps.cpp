#include "driver/hsa/heaps.hpp"

#include <list>
#include <mutex>

#include "common/immortal.hpp"

namespace lanemalloc::detail::hsa {
namespace {

struct heap_registry {
  std::mutex mutex;
  std::list<heap_range> ranges;
};

heap_registry& heaps() noexcept { return immortal<heap_registry>(); }

}  // namespace

void list_heap(const heap_range& range) {
  const std::scoped_lock lock(heaps().mutex);
  heaps().ranges.push_back(range);
}

void unlist_heap(device_address start) noexcept {
  const std::scoped_lock lock(heaps().mutex);
  heaps().ranges.remove_if([&](const heap_range& each) { return each.start == start; });
}

heap_range heap_at(const void* address) noexcept {
  const std::scoped_lock lock(heaps().mutex);
  for (const heap_range& each : heaps().ranges) {
    if (reinterpret_cast<device_address>(address) - each.start < each.bytes) return each;
  }
  return {};
}

}  // namespace lanemalloc::detail::hsa
