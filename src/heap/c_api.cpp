#include <lanemalloc/lanemalloc.h>

#include <algorithm>
#include <cstring>
#include <lanemalloc/heap.hpp>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/c_errors.hpp"
#include "heap/c_heap.hpp"

namespace {

using lanemalloc::detail::guarded;
using lanemalloc::detail::last_error;
using lanemalloc::detail::not_null;

static_assert(LANEMALLOC_DEFAULT_DEVICE == lanemalloc::default_device);
static_assert(LANEMALLOC_HOST_MEMORY == lanemalloc::host_device);
static_assert(LANEMALLOC_AMD_DEVICE(3) == lanemalloc::amd_device(3));
static_assert(sizeof(lanemalloc_statistics) == sizeof(lanemalloc::statistics));

template <class Action>
int with(const lanemalloc_heap* heap, Action action) noexcept {
  return guarded(-1, [&] {
    action(not_null(heap, "`heap`")->heap);
    return 0;
  });
}

}  // namespace

lanemalloc_heap* lanemalloc_heap_create(int device, const lanemalloc_option* options,
                                        size_t count) {
  return guarded<lanemalloc_heap*>(nullptr, [&] {
    if (count != 0) not_null(options, "`options`");
    lanemalloc::options settings;
    settings.device(device);
    for (const lanemalloc_option& option : std::span(options, count)) {
      settings.set(not_null(option.name, "an option's name"),
                   not_null(option.value, "an option's value"));
    }
    auto made = std::make_unique<lanemalloc::heap>(settings);
    return new lanemalloc_heap{.heap = *made, .owned = std::move(made)};
  });
}

void lanemalloc_heap_destroy(lanemalloc_heap* heap) {
  if (heap != nullptr && heap->owned) delete heap;
}

void* lanemalloc_heap_handle(const lanemalloc_heap* heap) {
  return guarded<void*>(nullptr, [&] { return not_null(heap, "`heap`")->heap.ref().handle(); });
}

int lanemalloc_heap_device(const lanemalloc_heap* heap, int* device) {
  return guarded(-1, [&] {
    *not_null(device, "`device`") = not_null(heap, "`heap`")->heap.device();
    return 0;
  });
}

int lanemalloc_heap_stats(const lanemalloc_heap* heap, lanemalloc_statistics* stats, size_t size) {
  return guarded(-1, [&] {
    not_null(stats, "`stats`");
    const lanemalloc::statistics now = not_null(heap, "`heap`")->heap.stats();
    const lanemalloc_statistics known{.live_bytes = now.live_bytes,
                                      .live_blocks = now.live_blocks,
                                      .peak_bytes = now.peak_bytes,
                                      .mapped_bytes = now.mapped_bytes,
                                      .limit_bytes = now.limit_bytes,
                                      .growths = now.growths,
                                      .failed_requests = now.failed_requests,
                                      .invalid_frees = now.invalid_frees,
                                      .damaged_blocks = now.damaged_blocks};
    std::memset(stats, 0, size);
    std::memcpy(stats, &known, std::min(size, sizeof known));
    return 0;
  });
}

void* lanemalloc_heap_malloc(const lanemalloc_heap* heap, size_t bytes) {
  return guarded<void*>(nullptr, [&] {
    if (void* block = not_null(heap, "`heap`")->heap.malloc(bytes)) return block;
    throw lanemalloc::error("lanemalloc: out of memory for " + std::to_string(bytes) + " bytes");
  });
}

int lanemalloc_heap_free(const lanemalloc_heap* heap, void* block) {
  return with(heap, [&](const lanemalloc::heap& owner) { owner.free(block); });
}

int lanemalloc_heap_usable_size(const lanemalloc_heap* heap, const void* block, size_t* bytes) {
  return with(heap, [&](const lanemalloc::heap& owner) {
    *not_null(bytes, "`bytes`") = owner.usable_size(block);
  });
}

int lanemalloc_heap_trim(const lanemalloc_heap* heap, size_t* released_bytes) {
  return with(heap, [&](const lanemalloc::heap& owner) {
    const size_t bytes = owner.trim();
    if (released_bytes != nullptr) *released_bytes = bytes;
  });
}

int lanemalloc_heap_set_limit(const lanemalloc_heap* heap, size_t bytes) {
  return with(heap, [&](const lanemalloc::heap& owner) { owner.set_limit(bytes); });
}

int lanemalloc_heap_reset(const lanemalloc_heap* heap, void* stream) {
  return with(heap, [&](const lanemalloc::heap& owner) { owner.reset(stream); });
}

int lanemalloc_heap_pack(const lanemalloc_heap* heap, const lanemalloc_ragged_rows* rows,
                         void* (*allocate)(size_t elements, void* context), void* context,
                         void* stream) {
  return with(heap, [&](const lanemalloc::heap& owner) {
    not_null(rows, "`rows`");
    not_null(allocate, "`allocate`");
    lanemalloc::ragged_rows same;
    same.blocks = rows->blocks;
    same.lengths = rows->lengths;
    same.count = rows->count;
    same.offsets = rows->offsets;
    same.element_bytes = rows->element_bytes;
    same.length_bytes = rows->length_bytes;
    same.offset_bytes = rows->offset_bytes;
    same.frees = rows->frees != 0;
    owner.pack(same, [&](size_t elements) { return allocate(elements, context); }, stream);
  });
}

int lanemalloc_heap_blocks(const lanemalloc_heap* heap, lanemalloc_block* blocks, size_t capacity,
                           size_t* count) {
  return with(heap, [&](const lanemalloc::heap& owner) {
    not_null(count, "`count`");
    if (capacity != 0) not_null(blocks, "`blocks`");
    const std::vector<lanemalloc::live_block> live = owner.blocks();
    *count = live.size();
    for (size_t index = 0; index < std::min(capacity, live.size()); ++index) {
      blocks[index] = {.address = live[index].address, .bytes = live[index].bytes};
    }
  });
}

int lanemalloc_heap_verify(const lanemalloc_heap* heap) {
  return with(heap, [](const lanemalloc::heap& owner) {
    const std::vector<std::string> faults = owner.verify();
    if (!faults.empty()) throw lanemalloc::error("lanemalloc: " + faults.front());
  });
}

const char* lanemalloc_last_error(void) { return last_error.data(); }
