// The main of a generated program.
//
// usage: PROGRAM BLOCKS ROUNDS SECONDS [FIRST_SEED]
//
// Prints a line for each kernel from FIRST_SEED on: its seed, and its digest or what went wrong. A
// kernel that faults, or takes more than SECONDS, ends the process with status 1.
#pragma once

#include <cuda_runtime.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "collectives.cuh"
#include "steps.cuh"

namespace generated {

struct entry {
  entry(unsigned number, void (*function)(outcome*), unsigned block_threads)
      : seed(number), kernel(function), threads(block_threads) {
    all().push_back(this);
  }

  static std::vector<const entry*>& all() {
    static std::vector<const entry*> listed;
    return listed;
  }

  unsigned seed;
  void (*kernel)(outcome*);
  unsigned threads;
};

// A kernel that hangs would hang CUDA's exit handlers too.
[[noreturn]] inline void give_up(const entry& running, const char* why) {
  std::printf("%u %s\n", running.seed, why);
  std::fflush(stdout);
  _exit(1);
}

inline outcome launch(const entry& each, unsigned blocks, outcome* result, unsigned seconds) {
  cudaMemset(result, 0, sizeof *result);
  each.kernel<<<blocks, each.threads>>>(result);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  cudaError_t status = cudaGetLastError();
  while (status == cudaSuccess && (status = cudaStreamQuery(nullptr)) == cudaErrorNotReady) {
    if (std::chrono::steady_clock::now() > deadline) give_up(each, "hangs");
    usleep(100);
    status = cudaSuccess;
  }
  if (status != cudaSuccess) give_up(each, cudaGetErrorName(status));
  outcome found{};
  cudaMemcpy(&found, result, sizeof found, cudaMemcpyDeviceToHost);
  return found;
}

}  // namespace generated

// NOLINTNEXTLINE(misc-definitions-in-headers,bugprone-exception-escape): one source includes it
int main(int count, char** words) {
  using generated::outcome;
  if (count < 4) return std::fputs("usage: PROGRAM BLOCKS ROUNDS SECONDS [SEED]\n", stderr), 2;
  const auto number = [&](int at) { return at < count ? std::stoul(words[at]) : 0; };

  cudaDeviceSetLimit(cudaLimitMallocHeapSize, std::size_t{256} << 20);
  // Nobody can work out the stack of a kernel that recurses or calls through pointers.
  cudaDeviceSetLimit(cudaLimitStackSize, STACK_BYTES);
  outcome* result = nullptr;
  if (const cudaError_t status = cudaMalloc(&result, sizeof *result); status != cudaSuccess) {
    return std::fprintf(stderr, "%s\n", cudaGetErrorString(status)), 2;
  }

  for (const generated::entry* each : generated::entry::all()) {
    if (each->seed < number(4)) continue;
    const outcome first = launch(*each, number(1), result, number(3));
    outcome last = first;
    for (auto round = number(2); round > 1 && last.faults == 0 && last.digest == first.digest;
         --round) {
      last = launch(*each, number(1), result, number(3));
    }
    if (last.faults != 0) std::printf("%u has faults %#x\n", each->seed, last.faults);
    if (last.faults == 0) std::printf("%u %llx\n", each->seed, last.digest);
    std::fflush(stdout);
  }
}
