// A channel between a real grid and a host thread.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <lanemalloc/base/bits.hpp>
#include <lanemalloc/platform/backoff.hpp>
#include <lanemalloc/platform/native.hpp>
#include <lanemalloc/platform/wave.hpp>
#include <lanemalloc/rpc/client.hpp>
#include <lanemalloc/rpc/server.hpp>
#include <memory>
#include <thread>

#include "support/gpu.hpp"

namespace lanemalloc::detail::rpc {
namespace {

constexpr u32 port_count = 8;
constexpr u32 block_threads = 256;
// 2,048 waves: enough to put several on every multiprocessor.
constexpr u32 threads = 1U << 16;
constexpr u32 answering = 1;
constexpr u64 patience_ns = 20'000'000'000;

struct device_state {
  u32 locks[port_count];
  u32 right;
  u32 wrong;
  u32 failed;
};

__host__ __device__ u64 answer_to(u64 question) { return ~question * 0x9e3779b97f4a7c15U; }

__device__ __noinline__ void ask(channel ports, device_state* state, u64 question) {
  u64 message = question;
  const status result = client<native_platform>(ports, state->locks)
                            .call(wave<native_platform>::active(), answering, message,
                                  backoff<native_platform>(patience_ns, 8000));
  u32* const answered = message == answer_to(question) ? &state->right : &state->wrong;
  atomicAdd(result == status::ok ? answered : &state->failed, 1U);
}

// Each lane asks twice. The lanes of a wave arrive by different paths and at different times, so
// they may enter `ask` apart and meet inside it.
__global__ void ask_divergently(channel ports, device_state* state) {
  const u64 thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (thread % 3 == 0) ask(ports, state, thread);
  if (thread % 5 == 0) native_platform::pause(1000);
  ask(ports, state, thread + threads);
  if (thread % 3 != 0) ask(ports, state, thread);
}

status answer(port& called) {
  if (called.opcode != answering) return status::unknown_opcode;
  for (u64 rest = called.lanes; rest != 0; rest &= rest - 1) {
    packet& each = called.packets[lowest_bit(rest)];
    each.put(answer_to(each.get<u64>()));
  }
  return status::ok;
}

TEST(gpu_channel, each_lane_of_a_divergent_grid_gets_its_own_answer) {
  LANEMALLOC_SKIP_WITHOUT_GPU();
  void* pinned = nullptr;
  ASSERT_EQ(cudaHostAlloc(&pinned, channel::bytes(port_count), cudaHostAllocMapped), cudaSuccess);
  const std::unique_ptr<void, decltype(&cudaFreeHost)> pinned_owner(pinned, &cudaFreeHost);
  std::memset(pinned, 0, channel::bytes(port_count));
  void* seen_by_device = nullptr;
  ASSERT_EQ(cudaHostGetDevicePointer(&seen_by_device, pinned, 0), cudaSuccess);

  device_state* state = nullptr;
  ASSERT_EQ(cudaMalloc(&state, sizeof *state), cudaSuccess);
  const std::unique_ptr<void, cudaError_t (*)(void*)> state_owner(state, &cudaFree);
  ASSERT_EQ(cudaMemset(state, 0, sizeof *state), cudaSuccess);

  std::atomic<bool> has_ended{false};
  std::thread host([&] {
    while (!has_ended) serve(channel(pinned, port_count), answer);
  });
  ask_divergently<<<threads / block_threads, block_threads>>>(channel(seen_by_device, port_count),
                                                              state);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  has_ended = true;
  host.join();

  device_state outcome{};
  ASSERT_EQ(cudaMemcpy(&outcome, state, sizeof outcome, cudaMemcpyDeviceToHost), cudaSuccess);
  EXPECT_EQ(outcome.right, 2 * threads);
  EXPECT_EQ(outcome.wrong, 0U);
  EXPECT_EQ(outcome.failed, 0U);
  for (const u32 lock : outcome.locks) EXPECT_EQ(lock, 0U);
}

}  // namespace
}  // namespace lanemalloc::detail::rpc
