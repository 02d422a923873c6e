// malloc, in three steps: a fast path for tiny blocks, an attempt that may open a round or wait for
// one, and core/slow_path.hpp. Each step is taken only by waves that the last did not serve.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/cursor_id.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/slabs/attempt.hpp>
#include <lanemalloc/core/slabs/locality.hpp>
#include <lanemalloc/core/slabs/reservation.hpp>
#include <lanemalloc/core/slabs/slab_dispenser.hpp>
#include <lanemalloc/core/slow_path.hpp>
#include <lanemalloc/platform/solo.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// What each step of malloc returns. It stays in registers, with a block where malloc returns one.
template <class Mask>
struct malloc_progress {
  static constexpr u32 done = 0;             // in every lane or in none
  static constexpr u32 untried = 1;          // the next step is to try afresh
  static constexpr u32 short_of_memory = 3;  // from complete_...() alone
  // A fast path's other result: these flags, and its cursor.
  static constexpr u32 reserved = 2;
  static constexpr u32 opens = 4;
  static constexpr u32 cursor_shift = 3;

  u64 result;  // a block or null, or else the active slab in which a fast path has `reserved`
  u64 bytes;
  u32 status;
  u32 round;
  u32 clashes;
  Mask lanes;

  [[nodiscard]] LANEMALLOC_INLINE bool is_done() const { return status == done; }
  [[nodiscard]] LANEMALLOC_INLINE void* block() const { return reinterpret_cast<void*>(result); }
};

// Any set of active lanes may call allocate(). Its steps are public for the drop-in, which makes a
// function of each. `RingSlots` is a power of two, which tests make small so that the rings wrap.
template <class Platform, class Source, u32 RingSlots = ring_slots_per_class>
class allocator {
 public:
  using progress = malloc_progress<typename Platform::mask>;

  // Null on failure, which is reported unless `is_optional` says that the caller can do without.
  LANEMALLOC_INLINE static void* allocate(heap_handle heap, u64 bytes, u64 caller,
                                          bool is_optional = false) {
    const auto lanes = wave<Platform>::all_active();
    progress got;
    if (!lanes.is_full()) {
      got = try_apart(heap, lanes, bytes);
      if (!got.is_done()) spill_around(caller, [&] { got = call_complete_apart(heap, got); });
    } else if (may_try_together(bytes)) {
      got = try_together(heap, bytes);
      if (!got.is_done()) spill_around(caller, [&] { got = call_complete_together(heap, got); });
    } else {
      spill_around(caller, [&] { got = call_try_shared(heap, bytes); });
    }
    return finish(heap, got, caller, is_optional);
  }

  // For a full wave. Of larger blocks, a few such waves would use up a local cursor's ring.
  LANEMALLOC_INLINE static bool may_try_together(u64 bytes) {
    return !wave<Platform>::of_all().any(bytes > largest_together_bytes);
  }

  template <class Lanes>
  LANEMALLOC_INLINE static progress untried(wave<Lanes> lanes, u64 bytes) {
    return {0, bytes, progress::untried, 0, 0, lanes.lanes()};
  }

  // The fast path of a full wave, whose lanes share their atomic operations.
  LANEMALLOC_INLINE static progress try_together(heap_handle heap, u64 bytes) {
    const auto all = wave<Platform>::of_all();
    if (all.any(!all_of(heap.is_plain(), name_one_heap(all, heap)))) return untried(all, bytes);
    return try_local(heap, all, all, static_cast<u32>(bytes));
  }

  // The fast path of any other set of lanes. To share would cost them more than it saves, so each
  // makes its own atomic operations.
  LANEMALLOC_INLINE static progress try_apart(heap_handle heap, wave<Platform> lanes, u64 bytes) {
    const bool is_tiny = bytes <= u64{size_class::tiny_count} * min_alignment;
    if (lanes.quick_any(!all_of(heap.is_plain(), is_tiny))) return untried(lanes, bytes);
    return try_local(heap, lanes, wave<solo<Platform>>::active(), static_cast<u32>(bytes));
  }

  // The second step of a full wave that has no fast path. It is apart from the two below because a
  // cursor that is known to be shared takes a third fewer instructions to open.
  LANEMALLOC_INLINE static progress try_shared(heap_handle heap, u64 bytes) {
    const auto all = wave<Platform>::of_all();
    if (!are_common(all, heap, bytes)) return untried(all, bytes);
    // A partly used slab has too few blocks for its round, so many waves have only to draw again.
    LANEMALLOC_NO_UNROLL
    for (;;) {
      auto held = reserve_shared(heap, all, bytes);
      const progress got = complete<false>(held, bytes, false);
      if (got.is_done() || all.any(any_of(got.result != 0, got.status != progress::untried))) {
        return got;
      }
      // The same values, so that neither takes registers meanwhile.
      bytes = got.bytes;
      heap = heap_handle(held.map.page(0));
    }
  }

  LANEMALLOC_INLINE static progress complete_together(heap_handle heap, const progress& got) {
    if (got.status == progress::untried) return got;
    auto held = resume(heap.unchecked_map(), wave<Platform>::of_all(), got);
    return complete<true>(held, got.bytes, true);
  }
  LANEMALLOC_INLINE static progress complete_apart(heap_handle heap, const progress& got) {
    const auto lanes = wave<Platform>::again(got.lanes);
    const bool has_tried = got.status != progress::untried;
    if (!has_tried && !are_common(lanes, heap, got.bytes)) return got;
    auto held = has_tried ? resume(heap.unchecked_map(), lanes, got)
                          : reserve_shared(heap, lanes, got.bytes);
    return complete<true>(held, got.bytes, has_tried);
  }

  // Lanes that have a block go along, or the wave would stay split for the rest of the kernel.
  LANEMALLOC_INLINE static void* finish(heap_handle heap, const progress& got, u64 caller,
                                        bool is_optional) {
    void* block = got.block();
    if (got.is_done()) return block;
    const auto lanes = wave<Platform>::again(got.lanes).with_key(heap.unchecked_map().key());
    if (heap.is_null()) return nullptr;
    const auto work = [&] {
      block = slow_path<Platform, Source, RingSlots>::run(heap, lanes, got.bytes, block,
                                                          got.status == progress::short_of_memory,
                                                          is_optional, caller);
    };
    if constexpr (Platform::may_run_in_lockstep) {
      // From here on a wave may hold a heap's lock, or wait for it.
      Platform::in_turns(heap.map().key(), work);
    } else {
      work();
    }
    return block;
  }

 private:
  using dispenser = slab_dispenser<Platform, Source, RingSlots>;

  static constexpr u32 largest_together_bytes = 128;
  // Every class up to here has slabs.
  static constexpr u32 largest_common_bytes = page_bytes / 16 * 15;

  template <class Lanes>
  LANEMALLOC_INLINE static bool name_one_heap(wave<Lanes> lanes, heap_handle heap) {
    return lanes.match(heap.unchecked_map().key()) == lanes.lanes();
  }

  template <class Lanes, class Sharers>
  LANEMALLOC_INLINE static progress try_local(heap_handle heap, wave<Lanes> lanes,
                                              wave<Sharers> sharers, u32 bytes) {
    const cursor_id own = cursor_id::local(size_class::of_tiny(bytes), Platform::locality());
    auto held = dispenser::reserve(heap.unchecked_map(), sharers, own);
    dispenser::claim(held);
    const u32 status = progress::reserved | (held.opens ? progress::opens : 0) |
                       (own.word() << progress::cursor_shift);
    progress got{held.found.word(), bytes, status, held.round, held.clashes, lanes.lanes()};
    // The lanes go on together, or the wave would stay split for the rest of the kernel.
    if (!lanes.quick_any(!dispenser::is_served(held))) {
      got.result = reinterpret_cast<u64>(held.block());
      got.status = progress::done;
    }
    return got;
  }

  // The reservation that try_local() made.
  template <class Lanes>
  LANEMALLOC_INLINE static reservation<Lanes> resume(heap_map map, wave<Lanes> lanes,
                                                     const progress& got) {
    const cursor_id own(got.status >> progress::cursor_shift);
    auto lane_group = wave<Platform>::own_bit();
    if constexpr (is_full_platform<Lanes>) {
      lane_group = lanes.match(own.word()) & lanes.match(got.round);
    }
    const bool opens = (got.status & progress::opens) != 0;
    return {map, lanes, lane_group, own, got.round, opens, active_slab(got.result), got.clashes};
  }

  LANEMALLOC_OUTLINE static progress call_complete_together(heap_handle heap, progress got) {
    return complete_together(heap, got);
  }
  LANEMALLOC_OUTLINE static progress call_complete_apart(heap_handle heap, progress got) {
    return complete_apart(heap, got);
  }
  LANEMALLOC_OUTLINE static progress call_try_shared(heap_handle heap, u64 bytes) {
    return try_shared(heap, bytes);
  }

  // Checked or tracked heaps and large blocks are left to the slow path.
  template <class Lanes>
  LANEMALLOC_INLINE static bool are_common(wave<Lanes> lanes, heap_handle heap, u64 bytes) {
    return !lanes.any(
        !all_of(bytes <= largest_common_bytes, heap.is_plain(), name_one_heap(lanes, heap)));
  }

  template <class Lanes>
  LANEMALLOC_INLINE static reservation<Lanes> reserve_shared(heap_handle heap, wave<Lanes> lanes,
                                                             u64 bytes) {
    const size_class of = size_class::of(max_of(static_cast<u32>(bytes), 1U));
    return dispenser::reserve(heap.unchecked_map(), lanes,
                              cursor_id::shared(of, own_locality<Platform>()));
  }

  template <bool OpensAhead, class Lanes>
  LANEMALLOC_INLINE static progress complete(reservation<Lanes>& held, u64 bytes,
                                             bool has_claimed) {
    const auto kept = static_cast<u32>(bytes);
    force_to_stack(kept);
    const attempt last = dispenser::template complete<OpensAhead>(held, has_claimed, false);
    if (!held.lanes.any(last.block == nullptr)) return served(last.block);
    const u32 status = last.is_shortage() ? progress::short_of_memory : progress::untried;
    return {reinterpret_cast<u64>(last.block), kept, status, 0, 0, held.lanes.lanes()};
  }

  LANEMALLOC_INLINE static progress served(void* block) {
    return {reinterpret_cast<u64>(block), 0, progress::done, 0, 0, 0};
  }
};

}  // namespace lanemalloc::detail
