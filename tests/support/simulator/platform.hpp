// The simulator as a platform, with waves of 32 or 64 lanes.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/host.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/turns.hpp>

#include "support/simulator/fence_checker.hpp"
#include "support/simulator/scheduler.hpp"

namespace lanemalloc::simulator {

using detail::order;
using detail::scope;

template <class Mask>
struct platform {
  using mask = Mask;
  static constexpr bool may_run_in_lockstep = true;
  struct call_site {
    // NOLINTNEXTLINE(google-explicit-constructor): it is made from `{}`
    call_site(const char* file = __builtin_FILE(), u32 line = __builtin_LINE()) {
      note_call_site(file, line);
    }
  };
  using memory = detail::host_platform;
  static constexpr u32 wave_size = sizeof(Mask) * 8;

  static mask every_lane() { return ~mask{0}; }
  // Inlined, so that the scheduler sees the caller's own call site.
  LANEMALLOC_ALWAYS_INLINE static mask active_lanes() { return static_cast<mask>(converge()); }
  static u32 lane() { return lane_index(); }
  static mask ballot(mask lanes, bool vote) {
    return static_cast<mask>(meet(meeting::ballot, lanes, vote ? 1 : 0));
  }
  static mask match(mask lanes, u32 key) {
    return static_cast<mask>(meet(meeting::match, lanes, key));
  }
  static u32 shuffle(mask lanes, u32 value, u32 from) {
    return static_cast<u32>(meet(meeting::shuffle, lanes, value, from));
  }
  static void sync(mask lanes) { meet(meeting::sync, lanes, 0); }
  template <class Work>
  static void in_turns(u32 key, Work work) {
    if (!is_in_lockstep()) return work();
    stay_in_call();
    detail::take_turns<platform>(key, work);
  }

  template <class T>
  static T load(const T* word, order how, scope /*among*/ = scope::device) {
    return memory::load(word, step(word, access_kind::load, how));
  }
  template <class T>
  static void store(T* word, T value, order how, scope /*among*/ = scope::device) {
    memory::store(word, value, step(word, access_kind::store, how));
  }
  // The words that are peeked at start from zero, so that is the stalest value there can be.
  template <class T>
  static T peek(const T* word) {
    return random_word() % 4 == 0 ? 0 : load(word, order::relaxed);
  }
  template <class T>
  static T fetch_add(T* word, T value, order how) {
    return memory::fetch_add(word, value, step(word, access_kind::update, how));
  }
  template <class T>
  static T fetch_or(T* word, T value, order how) {
    return memory::fetch_or(word, value, step(word, access_kind::update, how));
  }
  template <class T>
  static T fetch_and(T* word, T value, order how) {
    return memory::fetch_and(word, value, step(word, access_kind::update, how));
  }
  template <class T>
  static T exchange(T* word, T value, order how) {
    return memory::exchange(word, value, step(word, access_kind::update, how));
  }
  template <class T>
  static T compare_exchange(T* word, T expected, T value, order how) {
    return memory::compare_exchange(word, expected, value, step(word, access_kind::update, how));
  }
  template <class T>
  static T fetch_max(T* word, T value, order how) {
    return memory::fetch_max(word, value, step(word, access_kind::update, how));
  }
  static void release_fence() { note_release_fence(); }

  // Waves come in pairs, so that they both share cursors and use different ones.
  static u32 locality() { return wave_index() / 2; }
  static bool is_grid_small() { return false; }
  static u32 entropy() { return random_word(); }
  static void pause(u32 ns) { sleep_for(ns); }
  static detail::u64 nanoseconds() { return 0; }
  static u32 launch() { return launch_number(); }
  static detail::thread_identity identity() { return {{wave_index(), 0, 0}, {lane(), 0, 0}}; }
  static void trap() { memory::trap(); }

 private:
  static order step(const void* word, access_kind kind, order how) {
    begin_access({word, kind, how});
    return how;
  }
};

using wave32 = platform<u32>;
using wave64 = platform<u64>;

}  // namespace lanemalloc::simulator
