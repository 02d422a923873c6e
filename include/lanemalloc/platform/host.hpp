// CPU threads as a platform: each thread is a wave of one lane.
//
// This is also the definition of what a platform provides. A wave operation takes the mask of the
// lanes that take part, and every one of them must call it with that mask.
#pragma once

#include <cstdlib>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/thread_identity.hpp>

// A program of `lanemalloc cc` has no library but its runtime, which defines the next two
// functions.
#ifndef LANEMALLOC_STANDALONE
#include <chrono>
#include <thread>
#endif

namespace lanemalloc::detail {

#ifdef LANEMALLOC_STANDALONE
void rest_thread(u32 ns);
u64 steady_nanoseconds();
#else
inline u64 steady_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void rest_thread(u32 ns) {
  if (ns < 4000) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::nanoseconds(ns));
  }
}
#endif

struct host_platform {
  using mask = u32;
  // Made by each caller of a collective, so that the simulator can tell the calls apart.
  struct call_site {};
  // Whether a lane that waits can hold up the rest of its wave. If so, the platform also has
  // `in_turns(key, work)`: see platform/turns.hpp.
  static constexpr bool may_run_in_lockstep = false;

  static mask every_lane() { return 1; }
  // The lanes that are making this call together.
  static mask active_lanes() { return 1; }
  static u32 lane() { return 0; }
  // The lanes for which `vote` holds.
  static mask ballot(mask /*lanes*/, bool vote) { return vote ? 1 : 0; }
  // The lanes whose key equals the caller's.
  static mask match(mask /*lanes*/, u32 /*key*/) { return 1; }
  // The value that lane `from` passed.
  static u32 shuffle(mask /*lanes*/, u32 value, u32 /*from*/) { return value; }
  // Orders each lane's earlier memory accesses before every lane's later ones.
  static void sync(mask /*lanes*/) {}

  template <class T>
  static T load(const T* word, order how, scope /*among*/ = scope::device) {
    return __atomic_load_n(word, builtin(how));
  }
  template <class T>
  static void store(T* word, T value, order how, scope /*among*/ = scope::device) {
    __atomic_store_n(word, value, builtin(how));
  }
  // Some value that `word` has held, perhaps an old one from a nearby cache.
  template <class T>
  static T peek(const T* word) {
    return load(word, order::relaxed);
  }

  // These return the old value, and have device scope.
  template <class T>
  static T fetch_add(T* word, T value, order how) {
    return __atomic_fetch_add(word, value, builtin(how));
  }
  template <class T>
  static T fetch_or(T* word, T value, order how) {
    return __atomic_fetch_or(word, value, builtin(how));
  }
  template <class T>
  static T fetch_and(T* word, T value, order how) {
    return __atomic_fetch_and(word, value, builtin(how));
  }
  template <class T>
  static T exchange(T* word, T value, order how) {
    return __atomic_exchange_n(word, value, builtin(how));
  }
  template <class T>
  static T compare_exchange(T* word, T expected, T value, order how) {
    __atomic_compare_exchange_n(word, &expected, value, false, builtin(how), __ATOMIC_RELAXED);
    return expected;
  }
  template <class T>
  static T fetch_max(T* word, T value, order how) {
    T old = load(word, order::relaxed);
    while (old < value) {
      const T found = compare_exchange(word, old, value, how);
      if (found == old) break;
      old = found;
    }
    return old;
  }

  // ThreadSanitizer does not model fences, so here each `fenced` operation is a release of its own.
  static void release_fence() {}

  // The same for lanes that share a cache, and different for most that do not.
  static u32 locality() {
    static u32 threads = 0;
    thread_local const u32 ordinal = fetch_add(&threads, 1U, order::relaxed);
    return ordinal;
  }
  // Whether the launch is so small that all its lanes should share one locality.
  static bool is_grid_small() { return false; }
  // Likely to differ between any two lanes and any two calls.
  static u32 entropy() {
    thread_local u32 calls = 0;
    return (locality() << 20) + ++calls;
  }
  // Lets others run, for about this long. Only a pause of zero is sure to let the caller's own
  // wave.
  static void pause(u32 ns) { rest_thread(ns); }

  // A clock that all lanes share.
  static u64 nanoseconds() { return steady_nanoseconds(); }
  // Differs between one kernel's launch and the next. Zero where that cannot be told.
  static u32 launch() { return 0; }
  // Where the code that has this call inlined is: see platform/caller.hpp.
  __attribute__((noinline)) static u64 caller() {
    asm volatile("");
    return reinterpret_cast<u64>(__builtin_return_address(0));
  }

  // For messages. A CPU thread is thread 0 of a block of its own.
  static thread_identity identity() { return {{locality(), 0, 0}, {0, 0, 0}}; }
  // Ends the kernel with an error. Here that is the process.
  [[noreturn]] static void trap() { std::abort(); }

 private:
  static constexpr int builtin(order how) {
    if (how == order::relaxed) return __ATOMIC_RELAXED;
    if (how == order::acquire) return __ATOMIC_ACQUIRE;
    return how == order::acq_rel ? __ATOMIC_ACQ_REL : __ATOMIC_RELEASE;
  }
};

}  // namespace lanemalloc::detail
