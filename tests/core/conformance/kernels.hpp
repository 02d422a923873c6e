// What the conformance suite runs on each platform. A kernel is called as
// `kernel(heap, platform, thread)`, and leaves its findings in the thread's own slot.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/memory_order.hpp>

namespace lanemalloc::conformance {

using detail::u32;
using detail::u64;

struct slot {
  void* block = nullptr;
  u64 bytes = 0;
  u64 alignment = 0;
  u64 usable = 0;
  u32 nulls = 0;
  u32 damaged = 0;
};

LANEMALLOC_INLINE detail::rng rng_for(u32 thread, u32 salt) {
  detail::rng random((thread * 0x01000193U) + salt);
  (void)random.below(1);
  return random;
}

// As many sizes between 16 and 32 as between 16 Ki and 32 Ki.
LANEMALLOC_INLINE u64 any_size(detail::rng& random, u32 doublings) {
  return 1 + random.below(16U << random.below(doublings + 1));
}

// A pattern covers all of a short block; of a long one, its start, its end and a hundred between.
LANEMALLOC_INLINE u64 next_offset(u64 offset, u64 bytes) {
  if (offset < 48 || offset + 1 == bytes) return offset + 1;
  return detail::min_of(offset + 1 + (bytes / 100), bytes - 1);
}

LANEMALLOC_INLINE unsigned char pattern(u32 tag, u64 offset) {
  return static_cast<unsigned char>(tag == 0 ? 0
                                             : (((tag * 0x9e3779b1U) >> (offset % 25)) + offset));
}

LANEMALLOC_INLINE void paint(void* block, u64 bytes, u32 tag) {
  for (u64 offset = 0; offset < bytes; offset = next_offset(offset, bytes)) {
    static_cast<unsigned char*>(block)[offset] = pattern(tag, offset);
  }
}

// Whether the first `kept` bytes are as `paint` left them. Tag 0 is all zeros.
LANEMALLOC_INLINE bool is_painted(const void* block, u64 painted, u32 tag, u64 kept = ~u64{0}) {
  for (u64 offset = 0; offset < painted && offset < kept; offset = next_offset(offset, painted)) {
    if (static_cast<const unsigned char*>(block)[offset] != pattern(tag, offset)) return false;
  }
  return true;
}

enum class call : unsigned char { malloc, calloc, aligned_alloc };

// Gives each empty slot a painted block.
struct take {
  slot* slots;
  call how = call::malloc;

  template <class Heap, class Platform>
  LANEMALLOC_HOST_DEVICE void operator()(Heap heap, Platform /*on*/, u32 thread) const {
    slot& own = slots[thread];
    if (own.block != nullptr) return;
    if (how == call::malloc) own.block = heap.malloc(own.bytes);
    if (how == call::calloc) own.block = heap.calloc(own.alignment, own.bytes / own.alignment);
    if (how == call::aligned_alloc) own.block = heap.aligned_alloc(own.alignment, own.bytes);
    own.usable = heap.usable_size(own.block);
    if (own.block == nullptr) return;
    if (how == call::calloc && !is_painted(own.block, own.bytes, 0)) ++own.damaged;
    paint(own.block, own.bytes, thread + 1);
  }
};

// Checks and frees slot `thread * stride`, unless that is a multiple of `spared_one_in`.
struct give_up {
  slot* slots;
  u32 count;
  u32 stride = 1;
  u32 spared_one_in = 0;

  template <class Heap, class Platform>
  LANEMALLOC_HOST_DEVICE void operator()(Heap heap, Platform /*on*/, u32 thread) const {
    const auto index = static_cast<u32>(u64{thread} * stride % count);
    slot& own = slots[index];
    if (own.block != nullptr && !is_painted(own.block, own.bytes, index + 1)) ++own.damaged;
    if (spared_one_in != 0 && index % spared_one_in == 0) return;
    heap.free(own.block);
    own.block = nullptr;
  }
};

// Reallocates each slot's block to `sizes[thread]`.
struct resize {
  slot* slots;
  const u64* sizes;

  template <class Heap, class Platform>
  LANEMALLOC_HOST_DEVICE void operator()(Heap heap, Platform /*on*/, u32 thread) const {
    slot& own = slots[thread];
    void* const block = heap.realloc(own.block, sizes[thread]);
    if (block == nullptr) {
      ++own.nulls;
      return;
    }
    if (own.block != nullptr && !is_painted(block, own.bytes, thread + 1, sizes[thread])) {
      ++own.damaged;
    }
    own.block = block;
    own.bytes = sizes[thread];
    own.usable = heap.usable_size(block);
    paint(block, own.bytes, thread + 1);
  }
};

struct free_addresses {
  void* const* addresses;

  template <class Heap, class Platform>
  LANEMALLOC_HOST_DEVICE void operator()(Heap heap, Platform /*on*/, u32 thread) const {
    heap.free(addresses[thread]);
  }
};

// `bytes` elements of `alignment` bytes each.
struct calloc_product {
  slot* slots;

  template <class Heap, class Platform>
  LANEMALLOC_HOST_DEVICE void operator()(Heap heap, Platform /*on*/, u32 thread) const {
    slots[thread].block = heap.calloc(slots[thread].bytes, slots[thread].alignment);
  }
};

// Each lane goes its own way: any call, any size and any number of steps. Blocks pass between
// threads through `shelf`, so that most are freed by another. A block starts with its own size.
struct trade {
  slot* slots;
  u64* shelf;
  u32 shelf_size;
  u32 steps;
  u32 doublings;
  u32 salt;

  template <class Heap, class Platform>
  LANEMALLOC_HOST_DEVICE void operator()(Heap heap, Platform /*on*/, u32 thread) const {
    slot& own = slots[thread];
    detail::rng random = rng_for(thread, salt);
    for (u32 left = 1 + random.below(2 * steps); left != 0; --left) {
      const u64 bytes = 8 + any_size(random, doublings);
      u64* const block = obtain(heap, random, bytes, own);
      if (block == nullptr) {
        ++own.nulls;
      } else {
        *block = bytes;
        paint(block + 1, bytes - 8, tag_of(block));
      }
      const u64 other = Platform::exchange(shelf + random.below(shelf_size),
                                           reinterpret_cast<u64>(block), detail::order::acq_rel);
      discard(heap, reinterpret_cast<u64*>(other), own);
    }
  }

  LANEMALLOC_INLINE static u32 tag_of(const u64* block) {
    return static_cast<u32>(reinterpret_cast<u64>(block) >> 3) | 1U;
  }

  template <class Heap>
  LANEMALLOC_INLINE static void discard(Heap heap, u64* block, slot& own) {
    if (block != nullptr &&
        (*block > heap.usable_size(block) || !is_painted(block + 1, *block - 8, tag_of(block)))) {
      ++own.damaged;
    }
    heap.free(block);
  }

  template <class Heap>
  LANEMALLOC_INLINE static u64* obtain(Heap heap, detail::rng& random, u64 bytes, slot& own) {
    const u32 choice = random.below(8);
    if (choice == 0) {
      void* const block = heap.calloc(bytes, 1);
      if (block != nullptr && !is_painted(block, bytes, 0)) ++own.damaged;
      return static_cast<u64*>(block);
    }
    if (choice == 1) {
      const u64 alignment = u64{1} << random.below(10);
      void* const block = heap.aligned_alloc(alignment, bytes);
      if (reinterpret_cast<u64>(block) % alignment != 0) ++own.damaged;
      return static_cast<u64*>(block);
    }
    const u64 painted = choice == 2 ? 1 + random.below(2 * static_cast<u32>(bytes)) : bytes;
    void* const first = heap.malloc(painted);
    if (choice != 2 || first == nullptr) return static_cast<u64*>(first);
    paint(first, painted, 7);
    void* const block = heap.realloc(first, bytes);
    if (!is_painted(block == nullptr ? first : block, painted, 7, bytes)) ++own.damaged;
    if (block == nullptr) heap.free(first);
    return static_cast<u64*>(block);
  }
};

struct clear_shelf {
  slot* slots;
  u64* shelf;

  template <class Heap, class Platform>
  LANEMALLOC_HOST_DEVICE void operator()(Heap heap, Platform /*on*/, u32 thread) const {
    trade::discard(heap, reinterpret_cast<u64*>(shelf[thread]), slots[thread]);
    shelf[thread] = 0;
  }
};

}  // namespace lanemalloc::conformance
