// Tags each block with the call that made it, and counts the calls of each site.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/base/register_use.hpp>
#include <lanemalloc/core/layout/block_place.hpp>
#include <lanemalloc/core/layout/layout.hpp>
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
    const auto lanes = wave<Platform>::active(map.key());
    site_table* const table = map.header()->sites;
    const u64 held = table == nullptr ? 0 : held_at(map, block);
    u32 site = no_site;
    if (table != nullptr) site = find(*table, {caller, max_of(held == 0 ? bytes : held, u64{2})});
    if (held != 0) {
      Platform::store(tag_of(map, *table, block), site_tag(site, Platform::nanoseconds()).word(),
                      order::relaxed);
    }
    const auto peers = peers_of(lanes, site, held);
    if (site != no_site && wave<Platform>::is_first_in(peers)) {
      site_counters& own = open(*table, own_place(site), caller);
      add(held == 0 ? own.failures : own.blocks, count_bits(peers));
      add(own.bytes, count_bits(peers) * held);
    }
    lanes.sync();
  }

  // Before `block`, which may be any address, is freed.
  LANEMALLOC_OUTLINE static void note_free(heap_map map, const void* block, u64 caller) {
    const auto lanes = wave<Platform>::active(map.key());
    site_table* const table = map.header()->sites;
    const u64 held = table == nullptr ? 0 : held_at(map, block);
    site_tag tag(0);
    if (held != 0) {
      tag = site_tag(
          Platform::fetch_and(tag_of(map, *table, block), ~site_tag::live_flag, order::relaxed));
    }
    const u32 site = tag.is_live() ? tag.site() : no_site;
    const auto peers = peers_of(lanes, site, held);
    const u32 young = count_bits(lanes.ballot(tag.is_young(Platform::nanoseconds())) & peers);
    if (site != no_site && wave<Platform>::is_first_in(peers)) {
      site_counters& own = open(*table, own_place(site), caller);
      add(own.freed_blocks, count_bits(peers));
      add(own.freed_bytes, count_bits(peers) * held);
      if (young != 0) add(own.short_lived_blocks, young);
    }
    lanes.sync();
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
    site_counters& own = open(*table, own_place(tag.site()), 0);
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

  // Zero where no block can start. Whether one is live there is for its tag to say.
  LANEMALLOC_INLINE static u64 held_at(heap_map map, const void* block) {
    if (block == nullptr) return 0;
    const block_place place = block_finder<Platform>(map, block).place();
    if (place.is_run()) return u64{place.state.run_pages()} * page_bytes;
    return place.is_in_slab() ? place.state.block_bytes() : 0;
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

  // The first of these lanes counts for them all.
  LANEMALLOC_INLINE static typename Platform::mask peers_of(wave<Platform> lanes, u32 site,
                                                            u64 held) {
    const auto of_site = lanes.match(site);
    return of_site & lanes.match(static_cast<u32>(held / min_alignment));
  }

  LANEMALLOC_INLINE static u32 own_place(u32 site) {
    return counters_place(site, Platform::locality() % site_stripes);
  }

  // The counters, ready to be changed.
  LANEMALLOC_INLINE static site_counters& open(site_table& table, u32 place, u64 caller) {
    site_counters& own = table.counters[place];
    const u64 epoch = epoch_of(Platform::nanoseconds(), Platform::launch());
    if (Platform::peek(&own.epoch) != epoch) {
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
