// What the long runs do on each platform. A kernel is called as `kernel(heap, thread)`, and returns
// what that thread did and found.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/native.hpp>

#include "core/conformance/kernels.hpp"

namespace lanemalloc::endurance {

using conformance::rng_for;
using detail::u32;
using detail::u64;

struct tally {
  u64 operations = 0;  // calls that gave or freed a block
  u64 nulls = 0;
  u64 damaged = 0;
  u64 held_bytes = 0;  // only from sum_live_bytes

  LANEMALLOC_INLINE void add(const tally& more) {
    operations += more.operations;
    nulls += more.nulls;
    damaged += more.damaged;
    held_bytes += more.held_bytes;
  }
};

enum class sizes : unsigned char {
  flat,         // 4 B to 4 KiB, each as likely
  logarithmic,  // 4 B to 4 KiB, each doubling as likely
  long_tailed,  // 4 B to 1 MiB: mostly small, but the large ones hold much of the memory
};

// A block, and the key that decides its size and every word of its contents. The key is kept
// outside the block, so that of two owners of one block at least one finds it damaged.
class parcel {
 public:
  static constexpr u32 key_bits = 20;
  static constexpr u32 key_count = 1U << key_bits;

  LANEMALLOC_INLINE explicit parcel(u64 word = 0) : word_(word) {}
  // Addresses have 48 bits, of which the lowest four are zero.
  LANEMALLOC_INLINE parcel(void* block, u32 key)
      : word_((reinterpret_cast<u64>(block) << (key_bits - 4)) | key) {}

  LANEMALLOC_INLINE static u32 bytes_for(u32 key, sizes mix) {
    detail::rng random = rng_for(key, 0);
    u32 words = 1024;
    if (mix == sizes::logarithmic) words = 2U << random.below(10);
    if (mix == sizes::long_tailed) {
      for (words = 32; words < 256 * 1024 && random.below(5) < 2;) words *= 2;
    }
    return 4 * (1 + random.below(words));
  }

  [[nodiscard]] LANEMALLOC_INLINE u64 word() const { return word_; }
  [[nodiscard]] LANEMALLOC_INLINE u32 key() const { return word_ % key_count; }
  [[nodiscard]] LANEMALLOC_INLINE void* block() const {
    return reinterpret_cast<void*>(word_ >> key_bits << 4);
  }

  LANEMALLOC_INLINE void paint(u32 bytes) const {
    for (u32 index = 0; index < bytes / 16; ++index) quads()[index] = quad_at(index, key() + 1);
    for (u32 index = bytes / 16 * 4; index < bytes / 4; ++index) {
      words()[index] = word_at(index, key() + 1);
    }
  }
  [[nodiscard]] LANEMALLOC_INLINE bool is_painted(u32 bytes) const {
    return holds(bytes, key() + 1);
  }
  [[nodiscard]] LANEMALLOC_INLINE bool is_zero(u32 bytes) const { return holds(bytes, 0); }

 private:
  // A GPU lane moves this much at once.
  struct alignas(16) quad {
    u32 a, b, c, d;
  };

  LANEMALLOC_INLINE static u32 word_at(u32 index, u32 tag) {
    return tag * ((2 * index) + 0x9e3779b1U);
  }
  LANEMALLOC_INLINE static quad quad_at(u32 index, u32 tag) {
    return {word_at(4 * index, tag), word_at((4 * index) + 1, tag), word_at((4 * index) + 2, tag),
            word_at((4 * index) + 3, tag)};
  }

  [[nodiscard]] LANEMALLOC_INLINE quad* quads() const { return static_cast<quad*>(block()); }
  [[nodiscard]] LANEMALLOC_INLINE u32* words() const { return static_cast<u32*>(block()); }

  // With no early exit, so that a lane has several loads in flight.
  [[nodiscard]] LANEMALLOC_INLINE bool holds(u32 bytes, u32 tag) const {
    u32 wrong = 0;
    for (u32 index = 0; index < bytes / 16; ++index) {
      const quad found = quads()[index];
      const quad due = quad_at(index, tag);
      wrong |= (found.a ^ due.a) | (found.b ^ due.b) | (found.c ^ due.c) | (found.d ^ due.d);
    }
    for (u32 index = bytes / 16 * 4; index < bytes / 4; ++index) {
      wrong |= words()[index] ^ word_at(index, tag);
    }
    return wrong == 0;
  }

  u64 word_;
};

// Holds parcels, and passes them from one thread to another.
struct shelf {
  u64* places;
  u32 size;
  sizes mix;

  // Puts `fresh` in a place, and checks and frees what was there.
  LANEMALLOC_INLINE void swap(heap_ref heap, u32 place, parcel fresh, tally& own) const {
    const parcel old(
        detail::native_platform::exchange(places + place, fresh.word(), detail::order::acq_rel));
    if (old.block() == nullptr) return;
    if (!old.is_painted(parcel::bytes_for(old.key(), mix))) ++own.damaged;
    heap.free(old.block());
    ++own.operations;
  }

  LANEMALLOC_INLINE static parcel wrap(void* block, u32 key, u32 bytes, tally& own) {
    ++(block == nullptr ? own.nulls : own.operations);
    const parcel fresh(block, key);
    if (fresh.block() != block) ++own.damaged;
    if (block != nullptr) fresh.paint(bytes);
    return fresh;
  }
};

// Frees the blocks in `percent` of the places, and gives each a new one if `refills`.
struct churn {
  shelf store;
  u32 threads;
  u32 percent;
  bool refills;
  u32 salt;

  LANEMALLOC_HOST_DEVICE tally operator()(heap_ref heap, u32 thread) const {
    tally own;
    detail::rng random = rng_for(thread, salt);
    for (u32 place = thread; place < store.size; place += threads) {
      if (random.below(100) >= percent) continue;
      store.swap(heap, place, parcel(), own);
      if (!refills) continue;
      const u32 key = random.below(parcel::key_count);
      const u32 bytes = parcel::bytes_for(key, store.mix);
      store.places[place] = shelf::wrap(heap.malloc(bytes), key, bytes, own).word();
    }
    return own;
  }
};

// Adds up the usable sizes of the blocks on the shelf.
struct sum_live_bytes {
  shelf store;
  u32 threads;

  LANEMALLOC_HOST_DEVICE tally operator()(heap_ref heap, u32 thread) const {
    tally own;
    for (u32 place = thread; place < store.size; place += threads) {
      own.held_bytes += heap.usable_size(parcel(store.places[place]).block());
    }
    return own;
  }
};

// Each lane makes its own choice of call, size and number of steps, and leaves its blocks in random
// places for others to free. In time, `percent` of the places hold one.
struct trade {
  shelf store;
  u32 steps;
  u32 percent;
  u32 salt;
  u32 surge_pages;  // now and then the first lane borrows up to this many, for a trim to take back

  LANEMALLOC_HOST_DEVICE tally operator()(heap_ref heap, u32 thread) const {
    tally own;
    detail::rng random = rng_for(thread, salt);
    for (u32 left = steps - (steps / 4) + random.below(steps / 2); left != 0; --left) {
      // The generator has short cycles, which threads would otherwise share.
      random = rng_for(thread + left, random.below(~0U));
      const parcel fresh = random.below(100) < percent ? obtain(heap, random, own) : parcel();
      store.swap(heap, random.below(store.size), fresh, own);
      if (thread == 0 && surge_pages != 0 && random.below(steps) < 16) surge(heap, random, own);
    }
    return own;
  }

  // Only a word of each page is written and checked.
  LANEMALLOC_INLINE void surge(heap_ref heap, detail::rng& random, tally& own) const {
    constexpr u64 page_words = detail::page_bytes / sizeof(u64);
    const u64 end = page_words * (surge_pages - random.below(surge_pages / 2));
    auto* const words = static_cast<u64*>(heap.malloc(end * sizeof(u64)));
    if (words == nullptr) {
      ++own.nulls;
      return;
    }
    for (u64 index = 0; index < end; index += page_words) words[index] = index + salt;
    for (u64 index = 0; index < end; index += page_words) {
      if (words[index] != index + salt) ++own.damaged;
    }
    heap.free(words);
    own.operations += 2;
  }

  LANEMALLOC_INLINE parcel obtain(heap_ref heap, detail::rng& random, tally& own) const {
    const u32 key = random.below(parcel::key_count);
    const u32 bytes = parcel::bytes_for(key, store.mix);
    const u32 choice = random.below(64);
    void* block = nullptr;
    if (choice == 0) {
      block = heap.calloc(bytes / 4, 4);
      if (block != nullptr && !parcel(block, key).is_zero(bytes)) ++own.damaged;
    } else if (choice == 1) {
      const u64 alignment = u64{16} << random.below(6);
      block = heap.aligned_alloc(alignment, bytes);
      if (reinterpret_cast<u64>(block) % alignment != 0) ++own.damaged;
    } else if (choice == 2) {
      block = by_realloc(heap, random.below(parcel::key_count), bytes, own);
    } else {
      block = heap.malloc(bytes);
    }
    return shelf::wrap(block, key, bytes, own);
  }

  LANEMALLOC_INLINE void* by_realloc(heap_ref heap, u32 first_key, u32 bytes, tally& own) const {
    const u32 first_bytes = parcel::bytes_for(first_key, store.mix);
    void* const first = shelf::wrap(heap.malloc(first_bytes), first_key, first_bytes, own).block();
    void* const block = heap.realloc(first, bytes);
    if (first == nullptr) return block;
    const parcel kept(block == nullptr ? first : block, first_key);
    if (!kept.is_painted(detail::min_of(first_bytes, bytes))) ++own.damaged;
    if (block == nullptr) heap.free(first);
    return block;
  }
};

// Takes one block, writes to both its ends, and frees it.
struct borrow {
  u64 bytes;

  LANEMALLOC_HOST_DEVICE tally operator()(heap_ref heap, u32 /*thread*/) const {
    auto* const block = static_cast<unsigned char*>(heap.malloc(bytes));
    if (block == nullptr) return {0, 1, 0};
    block[0] = block[bytes - 1] = 1;
    heap.free(block);
    return {2, 0, 0};
  }
};

}  // namespace lanemalloc::endurance
