// AMD GPUs, with waves of 64 or 32 lanes. platform/host.hpp says what each operation means.
// It has been compiled and inspected, and has not run on AMD hardware.
//
// A wave has one program counter, and the lanes that are in a branch run it together. So a
// collective waits for nobody: by rule 2 of platform/wave.hpp, its lanes are all at the same call.
// It sees all the active lanes, which by rule 3 may be several groups with a mask each, and it
// keeps each group's result to that mask. No loop here has a divergent exit.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/thread_identity.hpp>
#include <lanemalloc/platform/turns.hpp>

#if !__has_builtin(__scoped_atomic_fetch_add)
#error "lanemalloc needs clang 18 or later for AMD GPUs"
#endif

// The builtins take an order and a scope only as constants.
#define LANEMALLOC_UPDATE(builtin, ...)                                       \
  release_before(how, scope::device);                                         \
  return acquires(how) ? builtin(__VA_ARGS__, __ATOMIC_ACQUIRE, device_scope) \
                       : builtin(__VA_ARGS__, __ATOMIC_RELAXED, device_scope)

namespace lanemalloc::detail {

struct amdgcn_platform {
  // For either width, since the preprocessor does not know which it is.
  using mask = u64;
  struct call_site {};
  static constexpr bool may_run_in_lockstep = true;

  LANEMALLOC_INLINE static mask every_lane() { return low_bits(__builtin_amdgcn_wavefrontsize()); }
  LANEMALLOC_INLINE static mask active_lanes() { return __builtin_amdgcn_ballot_w64(true); }
  LANEMALLOC_INLINE static u32 lane() {
    return __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0));
  }
  LANEMALLOC_INLINE static mask ballot(mask lanes, bool vote) {
    return __builtin_amdgcn_ballot_w64(vote) & lanes;
  }
  // Takes one step for each distinct key.
  LANEMALLOC_INLINE static mask match(mask lanes, u32 key) {
    mask same = 0;
    for (mask rest = active_lanes(); rest != 0;) {
      const bool is_next = key == read_lane(key, lowest_bit(rest));
      const mask next = __builtin_amdgcn_ballot_w64(is_next);
      same = is_next ? next : same;
      rest &= ~next;
    }
    return same & lanes;
  }
  LANEMALLOC_INLINE static u32 shuffle(mask /*lanes*/, u32 value, u32 from) {
    if (permutes_whole_wave()) {
      return static_cast<u32>(
          __builtin_amdgcn_ds_bpermute(static_cast<int>(from * 4), static_cast<int>(value)));
    }
    u32 theirs = 0;
    for (mask rest = active_lanes(); rest != 0;) {
      const u32 source = read_lane(from, lowest_bit(rest));
      const u32 passed = read_lane(value, source);
      theirs = from == source ? passed : theirs;
      rest &= ~__builtin_amdgcn_ballot_w64(from == source);
    }
    return theirs;
  }
  // A wave's accesses are issued in order, so this constrains only the compiler.
  LANEMALLOC_INLINE static void sync(mask /*lanes*/) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
  }
  template <class Work>
  LANEMALLOC_INLINE static void in_turns(u32 key, Work work) {
    take_turns<amdgcn_platform>(key, work);
  }

  template <class T>
  LANEMALLOC_INLINE static T load(const T* word, order how, scope among = scope::device) {
    if (among == scope::system) return load_at<system_scope>(word, how);
    return load_at<device_scope>(word, how);
  }
  template <class T>
  LANEMALLOC_INLINE static void store(T* word, T value, order how, scope among = scope::device) {
    release_before(how, among);
    if (among == scope::system) {
      __scoped_atomic_store_n(global(word), value, __ATOMIC_RELAXED, system_scope);
    } else {
      __scoped_atomic_store_n(global(word), value, __ATOMIC_RELAXED, device_scope);
    }
  }
  // The narrowest scope lets the compute unit's own cache answer.
  template <class T>
  LANEMALLOC_INLINE static T peek(const T* word) {
    return load_at<__MEMORY_SCOPE_WVFRNT>(word, order::relaxed);
  }

  template <class T>
  LANEMALLOC_INLINE static T fetch_add(T* word, T value, order how) {
    LANEMALLOC_UPDATE(__scoped_atomic_fetch_add, global(word), value);
  }
  template <class T>
  LANEMALLOC_INLINE static T fetch_or(T* word, T value, order how) {
    LANEMALLOC_UPDATE(__scoped_atomic_fetch_or, global(word), value);
  }
  template <class T>
  LANEMALLOC_INLINE static T fetch_and(T* word, T value, order how) {
    LANEMALLOC_UPDATE(__scoped_atomic_fetch_and, global(word), value);
  }
  template <class T>
  LANEMALLOC_INLINE static T exchange(T* word, T value, order how) {
    LANEMALLOC_UPDATE(__scoped_atomic_exchange_n, global(word), value);
  }
  template <class T>
  LANEMALLOC_INLINE static T fetch_max(T* word, T value, order how) {
    LANEMALLOC_UPDATE(__scoped_atomic_fetch_max, global(word), value);
  }
  template <class T>
  LANEMALLOC_INLINE static T compare_exchange(T* word, T expected, T value, order how) {
    release_before(how, scope::device);
    return acquires(how) ? swap_if<__ATOMIC_ACQUIRE>(word, expected, value)
                         : swap_if<__ATOMIC_RELAXED>(word, expected, value);
  }

  LANEMALLOC_INLINE static void release_fence() { release_before(order::release, scope::device); }

  // A block stays on one compute unit. The register that names the unit differs in each generation.
  LANEMALLOC_INLINE static u32 locality() {
    return __builtin_amdgcn_workgroup_id_x() + __builtin_amdgcn_workgroup_id_y() +
           __builtin_amdgcn_workgroup_id_z();
  }
  LANEMALLOC_INLINE static bool is_grid_small() { return false; }
  LANEMALLOC_INLINE static u32 entropy() {
    return static_cast<u32>(__builtin_readcyclecounter()) + (locality() << 22) + (lane() << 16);
  }
  // A sleep is a constant number of steps of 64 cycles, and a step is taken to be 32 ns.
  LANEMALLOC_INLINE static void pause(u32 ns) {
    LANEMALLOC_NO_UNROLL
    for (; ns >= 1024; ns -= 1024) __builtin_amdgcn_s_sleep(32);
    LANEMALLOC_NO_UNROLL
    for (; ns >= 64; ns -= 64) __builtin_amdgcn_s_sleep(2);
  }

  // The counter runs at 100 MHz.
  LANEMALLOC_INLINE static u64 nanoseconds() { return __builtin_readsteadycounter() * 10; }
  LANEMALLOC_INLINE static u32 launch() { return 0; }

  LANEMALLOC_INLINE static thread_identity identity() {
    return {{__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
             __builtin_amdgcn_workgroup_id_z()},
            {__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
             __builtin_amdgcn_workitem_id_z()}};
  }
  LANEMALLOC_INLINE static void trap() { __builtin_trap(); }

 private:
  static constexpr int device_scope = __MEMORY_SCOPE_DEVICE;
  static constexpr int system_scope = __MEMORY_SCOPE_SYSTEM;

  LANEMALLOC_INLINE static bool acquires(order how) {
    return how == order::acquire || how == order::acq_rel;
  }

  // Every release is a fence of its own, for the sake of the wait. On gfx90a and gfx942 a release
  // writes the L2 cache back, and LLVM up to 22 drops the wait for that unless some other access is
  // in flight (llvm-project pull request 178316).
  LANEMALLOC_INLINE static void release_before(order how, scope among) {
    if (how != order::release && how != order::acq_rel) return;
    if (among == scope::system) {
      __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
    } else {
      __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    }
#ifdef __GFX9__
    asm volatile("s_waitcnt vmcnt(0)" : : : "memory");
#endif
  }

  // `from` is the same in every active lane.
  LANEMALLOC_INLINE static u32 read_lane(u32 value, u32 from) {
    return static_cast<u32>(
        __builtin_amdgcn_readlane(static_cast<int>(value), static_cast<int>(from)));
  }

  // After gfx9, a wave of 64 may permute each of its halves alone.
  LANEMALLOC_INLINE static bool permutes_whole_wave() {
#ifdef __GFX9__
    return true;
#else
    return __builtin_amdgcn_wavefrontsize() == 32;
#endif
  }

  // Every word that the heap shares is in global memory, and saying so saves an address check.
  template <class T>
  LANEMALLOC_INLINE static auto global(T* word) {
    // NOLINTNEXTLINE(modernize-avoid-c-style-cast): no other cast changes an address space
    return (__attribute__((address_space(1))) T*)word;
  }

  template <int Scope, class T>
  LANEMALLOC_INLINE static T load_at(const T* word, order how) {
    if (how == order::acquire) return __scoped_atomic_load_n(global(word), __ATOMIC_ACQUIRE, Scope);
    return __scoped_atomic_load_n(global(word), __ATOMIC_RELAXED, Scope);
  }
  template <int Order, class T>
  LANEMALLOC_INLINE static T swap_if(T* word, T expected, T value) {
    __scoped_atomic_compare_exchange_n(global(word), &expected, value, false, Order,
                                       __ATOMIC_RELAXED, device_scope);
    return expected;
  }
};

}  // namespace lanemalloc::detail

#undef LANEMALLOC_UPDATE
