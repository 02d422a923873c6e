// What can happen to a heap's process on a real GPU: exit, fork, a stop, and a rival. Kernels use
// the drop-in. CUDA does not survive a fork, so each case forks from a process that has not touched
// it.
#include <cuda_runtime.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdlib>
#include <lanemalloc/device_heap.hpp>
#include <new>

#include "support/cuda.hpp"
#include "support/eventually.hpp"
#include "support/faults.hpp"
#include "support/gpu.hpp"

namespace lanemalloc::test {
namespace {

using detail::u32;
using detail::u64;
using platform = detail::native_platform;

constexpr std::size_t mib = std::size_t{1} << 20;

__device__ u32 failures;

__device__ void wait_ms(u32 milliseconds) {
  for (u32 slept = 0; slept < milliseconds * 10; ++slept) platform::pause(100'000);
}

// Each thread holds `steps` blocks at once, in a list, and then checks and frees them.
__global__ void work(std::size_t bytes, u32 steps) {
  struct node {
    node* next;
    u32 owner;
  };
  const u32 thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  node* list = nullptr;
  for (u32 step = 0; step < steps; ++step) {
    void* const block = malloc(bytes);
    if (block == nullptr) atomicAdd(&failures, 1);
    if (block != nullptr) list = new (block) node{list, thread};
  }
  while (list != nullptr) {
    if (list->owner != thread) atomicAdd(&failures, 1);
    node* const next = list->next;
    free(list);
    list = next;
  }
}

// Asks for more every few milliseconds, for about a second.
__global__ void keep_growing(heap_ref ref) {
  for (int step = 0; step < 200; ++step) {
    auto* const block = static_cast<char*>(ref.malloc(8 * mib));
    if (block != nullptr) block[(8 * mib) - 1] = 1;
    wait_ms(5);
  }
}

u32 failures_so_far() {
  u32 count = ~0U;
  EXPECT_CUDA(cudaMemcpyFromSymbol(&count, failures, sizeof count));
  return count;
}

// Holds 1 GiB at its peak. Returns how many blocks were refused or overwritten.
u32 run_work() {
  const u32 before = failures_so_far();
  work<<<256, 256>>>(1024, 16);
  return failures_so_far() - before;
}

// How far processes, and a kernel, have come. It carries no data.
class stage {
 public:
  stage()
      : word_(static_cast<u32*>(mmap(nullptr, sizeof(u32), PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {}

  [[nodiscard]] u32* word() const { return word_; }
  __host__ __device__ void reach(u32 next) const {
    platform::store(word_, next, detail::order::relaxed, detail::scope::system);
  }
  [[nodiscard]] __host__ __device__ bool is_at(u32 awaited) const {
    return platform::load(word_, detail::order::relaxed, detail::scope::system) >= awaited;
  }
  void await(u32 awaited) const {
    EXPECT_TRUE(eventually([&] { return is_at(awaited); })) << "stage " << awaited;
  }

 private:
  u32* word_;
};

__global__ void allocate_between(stage progress, u32 start, u32 end) {
  for (int polls = 0; polls < 20'000 && !progress.is_at(start); ++polls) wait_ms(1);
  if (malloc(100 * mib) == nullptr) atomicAdd(&failures, 1);
  progress.reach(end);
}

class gpu_fault : public testing::Test {
 protected:
  // Looking for a GPU starts the driver. A fresh process knows itself only once the style is set.
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    if (!testing::internal::InDeathTestChild()) LANEMALLOC_SKIP_WITHOUT_GPU();
  }
};

void return_while_it_grows(const heap& owner) {
  keep_growing<<<1, 1>>>(owner.ref());
  EXPECT_TRUE(eventually([&] { return owner.stats().growths >= 2; }));
  EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
}

TEST_F(gpu_fault, exit_while_a_kernel_grows_the_heap) {
  const auto with_the_drop_in = [] { return_while_it_grows(device_heap()); };
  const auto with_a_static_heap = [] {
    static const heap destroyed_at_exit;
    return_while_it_grows(destroyed_at_exit);
  };
  in_fresh_process([&] {
    EXPECT_EQ(status_of(fork_to(with_the_drop_in)), 0);
    EXPECT_EQ(status_of(fork_to(with_a_static_heap)), 0);
  });
}

TEST_F(gpu_fault, after_a_fork_before_first_use_both_processes_allocate_at_once) {
  in_fresh_process([] {
    const stage parent;
    const stage child;
    const auto work_beside = [](stage own, stage other) {
      EXPECT_CUDA(cudaFree(nullptr));
      own.reach(1);
      other.await(1);
      for (int round = 0; round < 20; ++round) EXPECT_EQ(run_work(), 0U);
      EXPECT_EQ(device_heap().stats().live_blocks, 0U);
    };
    const pid_t forked = fork_to([&] { work_beside(child, parent); });
    work_beside(parent, child);
    EXPECT_EQ(status_of(forked), 0);
  });
}

TEST_F(gpu_fault, the_heap_grows_after_a_forked_child_has_exited) {
  in_fresh_process([] {
    (void)device_heap();
    EXPECT_EQ(status_of(fork_to([] {})), 0);
    EXPECT_EQ(run_work(), 0U);
  });
}

TEST_F(gpu_fault, a_rival_that_fills_the_card_means_null_until_it_is_killed) {
  in_fresh_process(
      [] {
        const stage progress;
        const pid_t rival = fork_to([&] {
          EXPECT_EQ(run_work(), 0U);
          progress.await(1);
          void* ballast = nullptr;
          EXPECT_CUDA(cudaMalloc(&ballast, free_memory() - (256 * mib)));
          progress.reach(2);
          pause();
        });
        work<<<1, 1>>>(16, 1);
        EXPECT_EQ(failures_so_far(), 0U);
        progress.reach(1);
        progress.await(2);
        EXPECT_GT(run_work(), 0U);
        EXPECT_EQ(device_heap().stats().live_blocks, 0U);

        kill(rival, SIGKILL);
        EXPECT_TRUE(WIFSIGNALED(status_of(rival)));
        EXPECT_TRUE(eventually([] { return free_memory() > 2048 * mib; }));
        EXPECT_EQ(run_work(), 0U);
      },
      "");
}

// A stop, as by a debugger or Ctrl-Z, halts the service thread but not the kernel. Returns a child
// that has stopped itself after `launch`, whose kernel waits for stage 1. It calls `check` when it
// goes on.
template <class Launch, class Check>
pid_t stop_a_child(const stage& progress, Launch launch, Check check) {
  const pid_t child = fork_to([&] {
    EXPECT_CUDA(cudaHostRegister(progress.word(), sizeof(u32), cudaHostRegisterMapped));
    launch();
    EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
    raise(SIGSTOP);
    EXPECT_EQ(failures_so_far(), 0U);
    check();
  });
  EXPECT_TRUE(WIFSTOPPED(status_of(child, WUNTRACED)));
  progress.reach(1);
  return child;
}

// Its kernel needs the heap to grow.
pid_t stop_a_child_in_need(const stage& progress) {
  return stop_a_child(
      progress, [&] { allocate_between<<<64, 1>>>(progress, 1, 2); },
      [] { EXPECT_EQ(run_work(), 0U); });
}

TEST_F(gpu_fault, a_stopped_process_gets_its_blocks_when_it_goes_on) {
  in_fresh_process([] {
    const stage progress;
    const pid_t child = stop_a_child_in_need(progress);
    // Long enough for the waves that wait for a growth pass to reach their bound twice.
    sleep(12);
    EXPECT_FALSE(progress.is_at(2));
    kill(child, SIGCONT);
    EXPECT_EQ(status_of(child), 0);
  });
}

TEST_F(gpu_fault, a_process_that_is_killed_while_its_kernel_waits_leaves_the_card_working) {
  in_fresh_process([] {
    const stage progress;
    const pid_t child = stop_a_child_in_need(progress);
    usleep(200'000);
    kill(child, SIGKILL);
    EXPECT_TRUE(WIFSIGNALED(status_of(child)));
    EXPECT_EQ(run_work(), 0U);
  });
}

constexpr u32 churning_threads = 1U << 17;
constexpr u32 large_one_in = 2048;
constexpr u32 large_blocks = churning_threads / large_one_in;
constexpr std::size_t large_bytes = 8 * mib;

// Each thread holds one block at a time, and now and then that is a large one.
__global__ void churn(stage progress, u32 start, u32 steps) {
  for (int polls = 0; polls < 20'000 && threadIdx.x == 0 && !progress.is_at(start); ++polls) {
    wait_ms(1);
  }
  __syncthreads();
  const u32 thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  for (u32 step = 0; step < steps; ++step) {
    const bool is_large = detail::rng((step * churning_threads) + thread).below(large_one_in) == 0;
    void* const block = malloc(is_large ? large_bytes : 64);
    if (block == nullptr) atomicAdd(&failures, 1);
    platform::pause(200'000);
    __syncwarp();
    free(block);
  }
}

// The heap is a little too small, so one wave after another joins the queue for growth. Together
// they ask for several times what the churn needs.
TEST_F(gpu_fault, a_churn_maps_little_more_for_having_waited_long_to_grow) {
  in_fresh_process([] {
    const stage progress;
    const auto launch = [&] {
      work<<<1, 1>>>(large_bytes, large_blocks * 3 / 4);
      EXPECT_EQ(failures_so_far(), 0U);
      churn<<<churning_threads / 256, 256>>>(progress, 1, 64);
    };
    const pid_t child = stop_a_child(progress, launch, [] {
      EXPECT_LE(device_heap().stats().mapped_bytes, 4 * large_bytes * large_blocks);
    });
    usleep(200'000);
    kill(child, SIGCONT);
    EXPECT_EQ(status_of(child), 0);
  });
}

TEST_F(gpu_fault, the_heap_makes_do_with_a_limited_address_space) {
  in_fresh_process([] {
    const rlimit scarce{std::size_t{32} << 30, std::size_t{32} << 30};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &scarce), 0);
    EXPECT_EQ(run_work(), 0U);
    void* own = nullptr;
    EXPECT_CUDA(cudaMalloc(&own, 1024 * mib));
  });
}

}  // namespace
}  // namespace lanemalloc::test
