// NVIDIA GPUs from sm_70 on. platform/host.hpp says what each operation means.
//
// All of it is inline PTX: that is the one spelling that nvcc, NVRTC and clang share, and clang
// drops the order and scope from its own atomic builtins on this target.
#pragma once

#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/caller.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <lanemalloc/platform/thread_identity.hpp>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "lanemalloc needs sm_70 or later"
#endif

// Every word that the heap shares is in global memory, and saying so saves an address check.
#define LANEMALLOC_PTX(instruction, operands) \
  "{ .reg .u64 word; cvta.to.global.u64 word, %1; " instruction " " operands "; }"

#define LANEMALLOC_PTX_LOAD(qualifiers)                                       \
  if constexpr (sizeof(T) == 4) {                                             \
    asm volatile(LANEMALLOC_PTX("ld." qualifiers ".global.b32", "%0, [word]") \
                 : "=r"(value)                                                \
                 : "l"(word)                                                  \
                 : "memory");                                                 \
  } else {                                                                    \
    asm volatile(LANEMALLOC_PTX("ld." qualifiers ".global.b64", "%0, [word]") \
                 : "=l"(value)                                                \
                 : "l"(word)                                                  \
                 : "memory");                                                 \
  }

#define LANEMALLOC_PTX_STORE(qualifiers)                                      \
  if constexpr (sizeof(T) == 4) {                                             \
    asm volatile(LANEMALLOC_PTX("st." qualifiers ".global.b32", "[word], %0") \
                 :                                                            \
                 : "r"(value), "l"(word)                                      \
                 : "memory");                                                 \
  } else {                                                                    \
    asm volatile(LANEMALLOC_PTX("st." qualifiers ".global.b64", "[word], %0") \
                 :                                                            \
                 : "l"(value), "l"(word)                                      \
                 : "memory");                                                 \
  }

#define LANEMALLOC_PTX_ATOM(semantics, operation, operands, first, second)                 \
  if constexpr (sizeof(T) == 4) {                                                          \
    asm volatile(LANEMALLOC_PTX("atom." semantics ".gpu.global." operation "32", operands) \
                 : "=r"(old)                                                               \
                 : "l"(word), "r"(first), "r"(second)                                      \
                 : "memory");                                                              \
  } else {                                                                                 \
    asm volatile(LANEMALLOC_PTX("atom." semantics ".gpu.global." operation "64", operands) \
                 : "=l"(old)                                                               \
                 : "l"(word), "l"(first), "l"(second)                                      \
                 : "memory");                                                              \
  }

#define LANEMALLOC_PTX_UPDATE(operation, operands, first, second)      \
  T old = 0;                                                           \
  if (how == order::acquire) {                                         \
    LANEMALLOC_PTX_ATOM("acquire", operation, operands, first, second) \
  } else if (how == order::release) {                                  \
    LANEMALLOC_PTX_ATOM("release", operation, operands, first, second) \
  } else if (how == order::acq_rel) {                                  \
    LANEMALLOC_PTX_ATOM("acq_rel", operation, operands, first, second) \
  } else {                                                             \
    LANEMALLOC_PTX_ATOM("relaxed", operation, operands, first, second) \
  }                                                                    \
  return old

namespace lanemalloc::detail {

// NOLINTBEGIN(misc-const-correctness,bugprone-branch-clone): the checks do not see into asm
struct nvptx_platform {
  using mask = u32;
  struct call_site {};
  static constexpr bool may_run_in_lockstep = false;

  LANEMALLOC_INLINE static mask every_lane() { return ~mask{0}; }
  // The lane's own bit is set already. Setting it again keeps rule 3 of platform/wave.hpp: the
  // assembler takes `activemask`, and a vote or match under it, to be equal in all lanes that run
  // together, and then tests one lane's copy to decide whether all of them may skip a wait.
  LANEMALLOC_INLINE static mask active_lanes() {
    mask lanes = 0;
    mask own = 0;
    asm volatile("activemask.b32 %0; mov.u32 %1, %%lanemask_eq;" : "=r"(lanes), "=r"(own));
    return lanes | own;
  }
  LANEMALLOC_INLINE static u32 lane() {
    u32 index = 0;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(index));
    return index;
  }
  LANEMALLOC_INLINE static mask ballot(mask lanes, bool vote) {
    mask votes = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
                 : "=r"(votes)
                 : "r"(vote ? 1U : 0U), "r"(lanes));
    return votes;
  }
  LANEMALLOC_INLINE static mask match(mask lanes, u32 key) {
    mask same = 0;
    asm volatile("match.any.sync.b32 %0, %1, %2;" : "=r"(same) : "r"(key), "r"(lanes));
    return same;
  }
  LANEMALLOC_INLINE static u32 shuffle(mask lanes, u32 value, u32 from) {
    u32 theirs = 0;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, %3;"
                 : "=r"(theirs)
                 : "r"(value), "r"(from), "r"(lanes));
    return theirs;
  }
  LANEMALLOC_INLINE static void sync(mask lanes) {
    asm volatile("bar.warp.sync %0;" : : "r"(lanes) : "memory");
  }

  template <class T>
  LANEMALLOC_INLINE static T load(const T* word, order how, scope among = scope::device) {
    T value = 0;
    if (among == scope::system && how == order::acquire) {
      LANEMALLOC_PTX_LOAD("acquire.sys")
    } else if (among == scope::system) {
      LANEMALLOC_PTX_LOAD("relaxed.sys")
    } else if (how == order::acquire) {
      LANEMALLOC_PTX_LOAD("acquire.gpu")
    } else {
      LANEMALLOC_PTX_LOAD("relaxed.gpu")
    }
    return value;
  }
  template <class T>
  LANEMALLOC_INLINE static void store(T* word, T value, order how, scope among = scope::device) {
    if (among == scope::system && how == order::release) {
      LANEMALLOC_PTX_STORE("release.sys")
    } else if (among == scope::system) {
      LANEMALLOC_PTX_STORE("relaxed.sys")
    } else if (how == order::release) {
      LANEMALLOC_PTX_STORE("release.gpu")
    } else {
      LANEMALLOC_PTX_STORE("relaxed.gpu")
    }
  }
  // Block scope lets the multiprocessor's own cache answer.
  template <class T>
  LANEMALLOC_INLINE static T peek(const T* word) {
    T value = 0;
    LANEMALLOC_PTX_LOAD("relaxed.cta")
    return value;
  }

  template <class T>
  LANEMALLOC_INLINE static T fetch_add(T* word, T value, order how) {
    if (how == order::relaxed) word += opaque_zero();
    LANEMALLOC_PTX_UPDATE("add.u", "%0, [word], %2", value, value);
  }
  template <class T>
  LANEMALLOC_INLINE static T fetch_or(T* word, T value, order how) {
    LANEMALLOC_PTX_UPDATE("or.b", "%0, [word], %2", value, value);
  }
  template <class T>
  LANEMALLOC_INLINE static T fetch_and(T* word, T value, order how) {
    LANEMALLOC_PTX_UPDATE("and.b", "%0, [word], %2", value, value);
  }
  template <class T>
  LANEMALLOC_INLINE static T exchange(T* word, T value, order how) {
    LANEMALLOC_PTX_UPDATE("exch.b", "%0, [word], %2", value, value);
  }
  template <class T>
  LANEMALLOC_INLINE static T compare_exchange(T* word, T expected, T value, order how) {
    LANEMALLOC_PTX_UPDATE("cas.b", "%0, [word], %2, %3", expected, value);
  }
  template <class T>
  LANEMALLOC_INLINE static T fetch_max(T* word, T value, order how) {
    LANEMALLOC_PTX_UPDATE("max.u", "%0, [word], %2", value, value);
  }

  // The one-sided fence leaves the cache alone. It came with CUDA 12.8, for sm_90 and later.
  // Its twin, `fence.acquire`, is no use: in a kernel that has one, the assembler makes every
  // atomic operation return its result, the program's own too.
  LANEMALLOC_INLINE static void release_fence() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && defined(__CUDACC_VER_MAJOR__) && \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
    asm volatile("fence.release.gpu;" : : : "memory");
#else
    asm volatile("fence.acq_rel.gpu;" : : : "memory");
#endif
  }

  // Multiprocessors come in pairs, and a small grid is given only the first of each.
  LANEMALLOC_INLINE static u32 locality() { return multiprocessor() / 2; }
  // A single block is excluded: it has one locality already, and many such kernels may run at once.
  LANEMALLOC_INLINE static bool is_grid_small() {
    constexpr u32 most_blocks = 64;
    u32 size[3] = {};
    asm("mov.u32 %0, %%nctaid.x; mov.u32 %1, %%nctaid.y; mov.u32 %2, %%nctaid.z;"
        : "=r"(size[0]), "=r"(size[1]), "=r"(size[2]));
    const u32 rows = size[1] * size[2];  // each is below 2^16
    const u64 blocks = u64{size[0]} * rows;
    return blocks > 1 && blocks <= most_blocks;
  }
  LANEMALLOC_INLINE static u32 entropy() {
    u32 cycles = 0;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles));
    return cycles + (multiprocessor() << 21) + (lane() << 16);
  }
  LANEMALLOC_INLINE static void pause(u32 ns) { asm volatile("nanosleep.u32 %0;" : : "r"(ns)); }

  LANEMALLOC_INLINE static u64 nanoseconds() {
    u64 now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
  }
  LANEMALLOC_INLINE static u32 launch() {
    u64 grid = 0;
    asm("mov.u64 %0, %%gridid;" : "=l"(grid));
    return static_cast<u32>(grid);
  }
  // Some lane is always active, but the assembler does not know that. It would merge the stamps of
  // all calls if they were plain constants, or move them into the function that they are passed to.
  LANEMALLOC_INLINE static u64 caller() {
    u32 stamp = 0;
    asm volatile("{ .reg .pred p; activemask.b32 %0; setp.ne.u32 p, %0, 0; selp.u32 %0, %1, 0, p; }"
                 : "=r"(stamp)
                 : "n"(blank_stamp));
    return u64{stamp} << 32;
  }

  LANEMALLOC_INLINE static thread_identity identity() {
    thread_identity own{};
    asm volatile("mov.u32 %0, %%ctaid.x; mov.u32 %1, %%ctaid.y; mov.u32 %2, %%ctaid.z;"
                 : "=r"(own.block[0]), "=r"(own.block[1]), "=r"(own.block[2]));
    asm volatile("mov.u32 %0, %%tid.x; mov.u32 %1, %%tid.y; mov.u32 %2, %%tid.z;"
                 : "=r"(own.thread[0]), "=r"(own.thread[1]), "=r"(own.thread[2]));
    return own;
  }
  LANEMALLOC_INLINE static void trap() { asm volatile("trap;"); }

 private:
  LANEMALLOC_INLINE static u32 multiprocessor() {
    u32 index = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(index));
    return index;
  }

  // Zero, but not provably equal in all lanes. The assembler would otherwise merge the lanes'
  // additions to one word with votes and shuffles, which the caller has done already.
  LANEMALLOC_INLINE static u32 opaque_zero() {
    mask below = 0;
    asm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
    return below >> 31;
  }
};
// NOLINTEND(misc-const-correctness,bugprone-branch-clone)

}  // namespace lanemalloc::detail

#undef LANEMALLOC_PTX
#undef LANEMALLOC_PTX_LOAD
#undef LANEMALLOC_PTX_STORE
#undef LANEMALLOC_PTX_ATOM
#undef LANEMALLOC_PTX_UPDATE
