// Programs with planted faults. `check` finds each call's line by the comment at its end.
//
// They are built for CPU threads, for a heap_ref on a GPU, and for a GPU's own malloc.
#pragma once

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-exception-escape,readability-container-contains)
#ifdef WITH_HEAP_REF
#include <lanemalloc/heap.hpp>
#define TAKE(bytes) static_cast<char*>(heap.malloc(bytes))
#define TAKE_BY_NEW(bytes) TAKE(bytes)
#define GIVE(block) heap.free(block)
#define REGROW(block, bytes) static_cast<char*>(heap.realloc(block, bytes))
#else
#define TAKE(bytes) static_cast<char*>(malloc(bytes))
#define TAKE_BY_NEW(bytes) new char[bytes]
#define GIVE(block) free(block)
#ifdef WITH_REALLOC
#include <lanemalloc/override/drop_in.hpp>
#define REGROW(block, bytes) static_cast<char*>(realloc(block, bytes))
#endif
#endif

#ifdef __CUDACC__
#define KERNEL(name) __global__ void name([[maybe_unused]] heap_name heap, char** all, int count)
#define HELPER __device__ __noinline__
#define EACH_THREAD \
  for (int own = int((blockIdx.x * blockDim.x) + threadIdx.x); own < count; own = count)
#else
#define KERNEL(name) \
  __attribute__((noinline)) void name([[maybe_unused]] heap_name heap, char** all, int count)
#define HELPER __attribute__((noinline))
#define EACH_THREAD for (int own = 0; own < count; ++own)
#endif

// NOLINTBEGIN(misc-definitions-in-headers,misc-unused-parameters,clang-analyzer-unix.*)
// NOLINTBEGIN(clang-analyzer-cplusplus.*,readability-non-const-parameter)
#ifdef WITH_HEAP_REF
using heap_name = lanemalloc::heap_ref;

// It is younger than every other static, and is never destroyed.
heap_name the_heap() {
  static const auto* const made = new lanemalloc::heap(lanemalloc::options().device(DEVICE));
  return made->ref();
}
#else
using heap_name = int;
heap_name the_heap() { return 0; }
#endif

HELPER void take_shared([[maybe_unused]] heap_name heap, char** block) {
  *block = TAKE(48);  // site: shared
}

HELPER void never_called([[maybe_unused]] heap_name heap, char** block) { *block = TAKE(8); }

KERNEL(make_small) {
  EACH_THREAD all[own] = TAKE(96);  // site: small
}
KERNEL(make_two) {
  EACH_THREAD {
    all[own] = TAKE_BY_NEW(32);      // site: new
    all[own + count] = TAKE(65536);  // site: large
  }
}
KERNEL(share_one) { EACH_THREAD take_shared(heap, &all[own]); }
KERNEL(share_two) { EACH_THREAD take_shared(heap, &all[own + count]); }
KERNEL(spoil) { EACH_THREAD all[own][32] = 1; }
KERNEL(wipe) { EACH_THREAD for (int at = 0; at < 48; ++at) all[own][at] = 1; }
KERNEL(touch) { EACH_THREAD all[own][3] = 1; }
KERNEL(drop) { EACH_THREAD GIVE(all[own]); }
KERNEL(scratch) {
  EACH_THREAD {
    all[own] = TAKE(16);  // site: scratch
    GIVE(all[own]);
  }
}
// Few lanes come together, and a warp's lanes differ in size.
KERNEL(sparse) {
  EACH_THREAD for (int round = 0; round < 64; ++round) {
    if ((own + round) % 8 != 0) continue;
    all[own] = TAKE(own % 2 == 0 ? 32 : 400);  // site: sparse
#ifdef REGROW
    all[own] = REGROW(all[own], 512);  // site: regrow
#endif
    if (round < 56) GIVE(all[own]);
  }
}
KERNEL(overreach) {
  EACH_THREAD all[own] = TAKE(size_t{1} << 40);  // site: failure
}
KERNEL(fault) { EACH_THREAD all[own + (size_t{1} << 43)] = nullptr; }

// Older than the heap, as a global container is.
struct table {
  static constexpr int most = 1 << 20;

  table() {
#ifdef __CUDACC__
    if (cudaMalloc(&all, most * sizeof *all) != cudaSuccess) std::_Exit(77);
#else
    static char* plain[most];
    all = plain;
#endif
  }
  table(const table&) = delete;
  table& operator=(const table&) = delete;
  ~table() {
    if (freed_at_exit != 0) run(drop, freed_at_exit);
  }

  void run(void (*kernel)(heap_name, char**, int), int count) const {
#ifdef __CUDACC__
    kernel<<<(count + 127) / 128, 128>>>(the_heap(), all, count);
#else
    kernel(the_heap(), all, count);
#endif
  }

  static void wait(int milliseconds = 0) {
#ifdef __CUDACC__
    cudaDeviceSynchronize();
#endif
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  }

  char** all = nullptr;
  int freed_at_exit = 0;
};

void play(table& on, const std::string& scene) {
  if (scene == "clean" || scene == "freed-at-exit") on.run(make_small, 1000);
  if (scene == "clean") on.run(drop, 1000);
  if (scene == "freed-at-exit") on.freed_at_exit = 1000;
  if (scene == "leaks") {
    on.run(make_small, 100);
    on.run(make_two, 3);
    on.run(share_one, 5);
    on.run(share_two, 7);
  }
  const std::map<std::string, void (*)(heap_name, char**, int)> before_free{{"overrun", spoil},
                                                                            {"wiped", wipe}};
  const std::map<std::string, void (*)(heap_name, char**, int)> after_free{{"double-free", drop},
                                                                           {"stale", touch}};
  if (before_free.count(scene) + after_free.count(scene) != 0) {
    on.run(make_two, 1);
    if (before_free.count(scene) != 0) on.run(before_free.at(scene), 1);
    on.run(drop, 2);
    if (after_free.count(scene) != 0) on.run(after_free.at(scene), 1);
  }
  if (scene == "sparse") on.run(sparse, 100'000);
  if (scene == "beyond-default") {
    on.run(make_two, 1000);
    on.run(touch, 2000);
    on.run(drop, 2000);
  }
  if (scene == "phases") {
    on.run(make_two, 100);
    table::wait(30);
    on.run(drop, 200);
    table::wait(2);
    on.run(make_small, 500'000);
    table::wait(30);
    on.run(drop, 499'990);
    on.run(scratch, 5000);
    on.run(overreach, 3);
  }
  // On a GPU, no sample of the host's comes between the two.
  if (scene == "brief-peak") {
    on.run(make_small, 5000);
#ifndef __CUDACC__
    std::this_thread::sleep_for(std::chrono::microseconds(150));
#endif
    on.run(drop, 5000);
  }
  for (int round = 0; scene == "many-launches" && round < 500'000; ++round) {
    on.run(make_small, 1);
    on.run(drop, 1);
  }
  if (scene == "killed" || scene == "fault") {
    on.run(make_small, 1000);
    table::wait(700);
    if (scene == "killed") std::raise(SIGKILL);
    on.run(fault, 1);
  }
  table::wait();
}

int main(int argc, char** argv) {
  static table blocks;
  if (argc > 1) play(blocks, argv[1]);
  std::puts("done");
  return argc > 2 ? std::stoi(argv[2]) : 0;
}
// NOLINTEND(clang-analyzer-cplusplus.*,readability-non-const-parameter)
// NOLINTEND(misc-definitions-in-headers,misc-unused-parameters,clang-analyzer-unix.*)
// NOLINTEND(bugprone-macro-parentheses,bugprone-exception-escape,readability-container-contains)
