// One lane's part in a launch: it calls the allocator, checks what its blocks hold, and notes what
// happened for the reference.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "core/conformance/kernels.hpp"
#include "core/model/reference.hpp"
#include "support/simulator/simulated_heap.hpp"

namespace lanemalloc::model {

// Races between waves take the fewest steps when waves are narrow, so each seed chooses a width.
struct any_width : simulator::wave64 {
  static inline u32 wave_size = 1;
  static mask every_lane() { return detail::low_bits(wave_size); }
};

using test_heap = simulator::simulated_heap<any_width>;

// A live block. Its first bytes and its last hold a pattern; the reference sees to those between.
struct live_block {
  unsigned char* block;
  u64 bytes;
  u32 tag;

  [[nodiscard]] u64 head() const { return std::min<u64>(bytes, 40); }

  void paint() const {
    conformance::paint(block, head(), tag);
    if (bytes > head()) block[bytes - 1] = conformance::pattern(tag, 0);
  }
  // Looks at the first `kept` bytes only.
  [[nodiscard]] bool is_painted(u64 kept = ~u64{0}) const {
    return conformance::is_painted(block, head(), tag, kept) &&
           (bytes == head() || kept < bytes || block[bytes - 1] == conformance::pattern(tag, 0));
  }
};
using owned_block = std::unique_ptr<live_block>;

class player {
 public:
  player(const test_heap& heap, std::atomic<u64>& clock)
      : heap_(heap.device()), map_(heap.map()), clock_(&clock) {}

  owned_block malloc(u64 bytes) { return receive(heap_.malloc(bytes), bytes); }

  owned_block calloc(u64 bytes) {
    auto* const block = static_cast<unsigned char*>(heap_.calloc(bytes, 1));
    expect(block == nullptr || std::all_of(block, block + bytes, [](int c) { return c == 0; }),
           "calloc left a byte uncleared");
    return receive(block, bytes);
  }

  owned_block aligned_alloc(u64 alignment, u64 bytes) {
    return receive(heap_.aligned_alloc(alignment, bytes), bytes, alignment);
  }

  owned_block realloc(owned_block old, u64 bytes) {
    release(*old);
    auto* const block = static_cast<unsigned char*>(heap_.realloc(old->block, bytes));
    if (block == nullptr) {
      expect(bytes > old->bytes, "realloc failed to shrink a block");
      expect(old->is_painted(), "a failed realloc changed the block");
      note({.what = event::kind::refused, .bytes = bytes});
      return receive(old->block, old->bytes);
    }
    expect(live_block{block, old->bytes, old->tag}.is_painted(bytes), "realloc lost the contents");
    return receive(block, bytes);
  }

  void free(owned_block old) {
    if (!old) return;
    release(*old);
    heap_.free(old->block);
  }

  // Only in a checked heap, where the byte is the block's own.
  void overrun_and_free(owned_block old) {
    note({.what = event::kind::overran});
    old->block[heap_.usable_size(old->block)] ^= 1;
    free(std::move(old));
  }

  // For an address at which no block can begin meanwhile.
  void free_in_error(void* address) {
    note({.what = event::kind::invalid_free});
    heap_.free(address);
  }

  [[nodiscard]] const std::vector<event>& history() const { return history_; }
  [[nodiscard]] const char* fault() const { return fault_; }

 private:
  // An exception cannot leave a lane.
  void expect(bool holds, const char* fault) {
    if (!holds && fault_ == nullptr) fault_ = fault;
  }

  u64 note(event happened) {
    // Relaxed: lanes take turns on one thread, and the clock must not order them.
    happened.time = clock_->fetch_add(1, std::memory_order_relaxed);
    return history_.emplace_back(happened).time;
  }

  owned_block receive(void* block, u64 bytes, u64 alignment = 1) {
    if (block == nullptr) {
      note({.what = event::kind::refused, .bytes = bytes});
      return nullptr;
    }
    const u64 time = note({.what = event::kind::gained,
                           .address = reinterpret_cast<u64>(block),
                           .bytes = bytes,
                           .alignment = alignment});
    auto fresh = std::make_unique<live_block>(
        live_block{static_cast<unsigned char*>(block), bytes, static_cast<u32>(time) | 1U << 31});
    fresh->paint();
    history_.back().held = detail::held_bytes<any_width>(map_, block);
    const u64 usable = heap_.usable_size(block);
    expect(bytes <= usable && usable <= history_.back().held, "a block's usable size is wrong");
    return fresh;
  }

  void release(const live_block& old) {
    expect(old.is_painted(), "a live block was overwritten");
    note({.what = event::kind::released, .address = reinterpret_cast<u64>(old.block)});
  }

  test_heap::ref heap_;
  detail::heap_map map_;
  std::atomic<u64>* clock_;
  std::vector<event> history_;
  const char* fault_ = nullptr;
};

}  // namespace lanemalloc::model
