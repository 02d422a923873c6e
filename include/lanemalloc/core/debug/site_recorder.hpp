// Tags each block with the call that made it, and counts the calls of each site.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/size_class.hpp>
#include <lanemalloc/core/layout/layout.hpp>
#include <lanemalloc/core/layout/page_state.hpp>
#include <lanemalloc/core/layout/site_table.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/wave.hpp>

namespace lanemalloc::detail {

// No lane waits here, and nothing is ordered: a tag is touched only by the block's owner, and the
// counters are sums. A handle may outlast the table, and then nothing is recorded.
template <class Platform>
class site_recorder {
 public:
  // After malloc has given `block`, which is null if it has failed, for `bytes`.
  LANEMALLOC_OUTLINE static void note_malloc(heap_map map, const void* block, u64 bytes,
                                             u64 caller) {
    note_malloc(wave<Platform>::active(map.key()), map, block, bytes, caller);
  }
  // Before `block`, which may be any address, is freed.
  LANEMALLOC_OUTLINE static void note_free(heap_map map, const void* block, u64 caller) {
    note_free(wave<Platform>::active(map.key()), map, block, caller);
  }

  // The same, for `lanes` that all name one heap.
  LANEMALLOC_INLINE static void note_malloc(wave<Platform> lanes, heap_map map, const void* block,
                                            u64 bytes, u64 caller) {
    site_table* const table = map.header()->sites;
    const u32 now = tick_at(Platform::nanoseconds());
    u32 site = no_site;
    u32 size = 0;
    if (table != nullptr) {
      if (block != nullptr) size = size_at(map, block);
      site = find(*table, {caller, size == 0 ? max_of(bytes, u64{2}) : bytes_of(size)});
      if (size != 0) {
        Platform::store(tag_of(map, *table, block), site_tag(site, now).word(), order::relaxed);
      }
    }
    const u32 count = count_for_peers(lanes, site, size, false);
    if (count != 0 && table != nullptr) {
      site_counters& own = open(*table, own_place(site), caller, now);
      add(size == 0 ? own.failures : own.blocks, count);
      add(own.bytes, count * bytes_of(size));
    }
    lanes.sync();
  }

  LANEMALLOC_INLINE static void note_free(wave<Platform> lanes, heap_map map, const void* block,
                                          u64 caller) {
    site_table* const table = map.header()->sites;
    const u32 now = tick_at(Platform::nanoseconds());
    site_tag tag(0);
    u32 size = 0;
    // Only the start of a live block has a live tag.
    if (table != nullptr && has_tag(map, *table, block)) {
      tag = site_tag(
          Platform::fetch_and(tag_of(map, *table, block), ~site_tag::live_flag, order::relaxed));
      size = size_at(map, block);
    }
    const u32 site = all_of(tag.is_live(), size != 0) ? tag.site() : no_site;
    const bool is_young = tag.is_young(now);
    const u32 count = count_for_peers(lanes, site, size, is_young);
    if (count != 0 && table != nullptr) {
      site_counters& own = open(*table, own_place(site), caller, now);
      add(own.freed_blocks, count);
      add(own.freed_bytes, count * bytes_of(size));
      if (is_young) add(own.short_lived_blocks, count);
    }
    lanes.sync();
  }

  // The usual case of those, in an unchecked heap, with no loop and few registers: a slab's block,
  // of a known site whose epoch is open. They say whether that was the lane's case, and otherwise
  // record nothing. A lane acts for itself: to share would cost a few lanes more than it saves.
  [[nodiscard]] LANEMALLOC_INLINE static bool try_note_malloc(heap_map map, const void* block,
                                                              u64 caller) {
    site_table* const table = map.header()->sites;
    if (any_of(table == nullptr, block == nullptr)) return false;
    const page_state state = state_at(map, block);
    if (!state.is_in_slab()) return false;
    const site_key key(caller, state.block_bytes());
    const u32 site = key.first_place() % site_count;
    if (Platform::peek(&table->keys[site]) != key.word()) return false;
    site_counters& own = table->counters[own_place(site)];
    const u32 now = tick_at(Platform::nanoseconds());
    if (!is_open(own, now)) return false;
    Platform::store(plain_tag_of(map, *table, block), site_tag(site, now).word(), order::relaxed);
    add(own.blocks, 1);
    add(own.bytes, state.block_bytes());
    return true;
  }

  // Two lanes that free one block at once may both count it.
  [[nodiscard]] LANEMALLOC_INLINE static bool try_note_free(heap_map map, const void* block) {
    site_table* const table = map.header()->sites;
    const u64 offset = map.offset_of(block);
    if (any_of(table == nullptr, offset % min_alignment != 0,
               offset / page_bytes >= Platform::peek(&map.header()->top))) {
      return block == nullptr;
    }
    u32* const place = plain_tag_of(map, *table, block);
    const site_tag tag(Platform::load(place, order::relaxed));
    const page_state state = state_at(map, block);
    site_counters& own = table->counters[own_place(tag.site())];
    const u32 now = tick_at(Platform::nanoseconds());
    if (!all_of(tag.is_live(), state.is_in_slab(), is_open(own, now))) return false;
    Platform::store(place, tag.word() & ~site_tag::live_flag, order::relaxed);
    add(own.freed_blocks, 1);
    add(own.freed_bytes, state.block_bytes());
    if (tag.is_young(now)) add(own.short_lived_blocks, 1);
    return true;
  }

  // The run of `held` bytes at `before` becomes that of `now` bytes at `after`, and keeps its site.
  // The caller owns both addresses.
  LANEMALLOC_OUTLINE static void note_resize(heap_map map, const void* before, u64 held,
                                             const void* after, u64 now) {
    site_table* const table = map.header()->sites;
    if (table == nullptr) return;
    const site_tag tag(Platform::exchange(tag_of(map, *table, before), 0U, order::relaxed));
    Platform::store(tag_of(map, *table, after), tag.word(), order::relaxed);
    if (!tag.is_live()) return;
    site_counters& own = open(*table, own_place(tag.site()), 0, tick_at(Platform::nanoseconds()));
    add(now > held ? own.bytes : own.freed_bytes, now > held ? now - held : held - now);
  }

  // Each of `threads` threads calls it once, as every block is freed.
  LANEMALLOC_INLINE static void note_reset(heap_map map, u32 thread, u32 threads) {
    site_table* const table = map.header()->sites;
    if (table == nullptr) return;
    LANEMALLOC_NO_UNROLL
    for (u32 place = thread; place < site_counter_count; place += threads) {
      if (read(table->keys[site_at(place)]) == 0) continue;
      site_counters& each = table->counters[place];
      if (read(each.bytes) != read(each.freed_bytes)) log(*table, place, 0);
      Platform::store(&each.freed_blocks, read(each.blocks), order::relaxed);
      Platform::store(&each.freed_bytes, read(each.bytes), order::relaxed);
    }
  }

  // Of the latest block at this address, which is below the heap's top.
  [[nodiscard]] LANEMALLOC_INLINE static u64 caller_of(heap_map map, const void* block) {
    site_table* const table = map.header()->sites;
    if (table == nullptr) return 0;
    const site_tag tag(Platform::load(tag_of(map, *table, block), order::relaxed));
    return site_key(read(table->keys[tag.site()])).caller();
  }

 private:
  static constexpr u32 most_probes = 256;

  LANEMALLOC_INLINE static u64 read(const u64& word) {
    return Platform::load(&word, order::relaxed);
  }
  LANEMALLOC_INLINE static void add(u64& word, u64 value) {
    Platform::fetch_add(&word, value, order::relaxed);
  }

  LANEMALLOC_INLINE static u32* tag_of(heap_map map, site_table& table, const void* block) {
    return reinterpret_cast<u32*>(&table + 1) + (map.offset_of(block) >> table.tag_shift);
  }

  LANEMALLOC_INLINE static u32* plain_tag_of(heap_map map, site_table& table, const void* block) {
    return reinterpret_cast<u32*>(&table + 1) + (map.offset_of(block) >> plain_tag_shift);
  }

  LANEMALLOC_INLINE static bool has_tag(heap_map map, const site_table& table, const void* block) {
    const u64 offset = map.offset_of(block);
    const u32* const top = &map.header()->top;
    if (static_cast<u32>(offset) % (1U << table.tag_shift) != 0) return false;
    // The top only rises. The acquire pairs with the release in backing::raise_top().
    return offset / page_bytes < Platform::peek(top) ||
           offset / page_bytes < Platform::load(top, order::acquire);
  }

  // A size is a slab's block's bytes, or else this and a run's pages. Zero is none.
  static constexpr u32 run_flag = 1U << 31;

  LANEMALLOC_INLINE static u64 bytes_of(u32 size) {
    return size >= run_flag ? u64{size - run_flag} * page_bytes : size;
  }

  LANEMALLOC_INLINE static page_state state_at(heap_map map, const void* block) {
    const auto page = static_cast<u32>(map.offset_of(block) / page_bytes);
    return page_state(Platform::load(&map.record(page)->state, order::relaxed));
  }

  LANEMALLOC_INLINE static u32 size_at(heap_map map, const void* block) {
    const page_state state = state_at(map, block);
    if (state.kind() == page_kind::run) return run_flag | state.run_pages();
    return state.is_in_slab() ? state.block_bytes() : 0;
  }

  // A key is written once, so a cached one is as good as any.
  LANEMALLOC_INLINE static u32 find(site_table& table, site_key key) {
    LANEMALLOC_NO_UNROLL
    for (u32 probe = 0; probe < most_probes; ++probe) {
      const u32 site = (key.first_place() + probe) % site_count;
      u64 found = Platform::peek(&table.keys[site]);
      if (found == 0) {
        found = Platform::compare_exchange(&table.keys[site], u64{0}, key.word(), order::relaxed);
      }
      if (found == 0 || found == key.word()) return site;
    }
    return other_sites;
  }

  // The first of the lanes that agree in all three counts for them. The others get zero.
  LANEMALLOC_INLINE static u32 count_for_peers(wave<Platform> lanes, u32 site, u32 size,
                                               bool is_young) {
    static_assert(u64{size_class::max_bytes} / min_alignment * site_count * 2 < run_flag);
    const u32 key = (((size / min_alignment * 2) + (is_young ? 1 : 0)) * site_count) + site;
    // A run's size does not fit, so it has no peers.
    const auto peers = lanes.match(size >= run_flag ? run_flag | Platform::lane() : key);
    return all_of(site != no_site, wave<Platform>::is_first_in(peers)) ? count_bits(peers) : 0;
  }

  LANEMALLOC_INLINE static u32 own_place(u32 site) {
    return counters_place(site, Platform::locality() % site_stripes);
  }

  LANEMALLOC_INLINE static bool is_open(const site_counters& own, u32 now) {
    return Platform::peek(&own.epoch) == epoch_of(now, Platform::launch());
  }

  // The counters, ready to be changed.
  LANEMALLOC_INLINE static site_counters& open(site_table& table, u32 place, u64 caller, u32 now) {
    site_counters& own = table.counters[place];
    if (!is_open(own, now)) {
      const u32 epoch = epoch_of(now, Platform::launch());
      // Read before others can see the new epoch, and go on to change them.
      const u64 live = read(own.bytes) - read(own.freed_bytes);
      if (Platform::exchange(&own.epoch, epoch, order::relaxed) != epoch) {
        log(table, place, caller, live);
      }
    }
    return own;
  }

  LANEMALLOC_INLINE static void log(site_table& table, u32 place, u64 caller) {
    const site_counters& each = table.counters[place];
    log(table, place, caller, read(each.bytes) - read(each.freed_bytes));
  }

  LANEMALLOC_INLINE static void log(site_table& table, u32 place, u64 caller, u64 live) {
    const u64 ordinal = Platform::fetch_add(&table.logged_events, u64{1}, order::relaxed);
    const site_event event{Platform::nanoseconds(), caller, live,
                           (u64{Platform::launch()} << 32) | place, 0};
    site_event& to = table.log[ordinal % site_log_events];
    Platform::store(&to.nanoseconds, event.nanoseconds, order::relaxed);
    Platform::store(&to.caller, event.caller, order::relaxed);
    Platform::store(&to.live_bytes, event.live_bytes, order::relaxed);
    Platform::store(&to.origin, event.origin, order::relaxed);
    Platform::store(&to.seal, event.seal_for(ordinal), order::relaxed);
  }
};

}  // namespace lanemalloc::detail
