// An ordinary HIP program, for the drop-in. Status 77 means that there is no GPU.
#include <hip/hip_runtime.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <lanemalloc/device_heap.hpp>
#include <new>

#define REQUIRE(condition)                                               \
  if (!(condition)) {                                                    \
    std::fprintf(stderr, "line %d: not so: %s\n", __LINE__, #condition); \
    std::exit(1);                                                        \
  }

namespace {

constexpr unsigned block_threads = 1024;
constexpr unsigned threads = 512 * block_threads;
constexpr unsigned words = 100;
constexpr unsigned forms = 8;

struct alignas(256) wide {
  unsigned word[words];
};

__device__ unsigned* blocks[threads];
__device__ unsigned faults;

__device__ void* allocate(unsigned form) {
  switch (form) {
    case 0:
      return std::malloc(4 * words);
    case 1:
      return std::calloc(words, 4);
    case 2:
      return std::realloc(malloc(8), 4 * words);
    case 3:
      return std::aligned_alloc(256, 512);
    case 4:
      return new unsigned[words];
    case 5:
      return new (std::nothrow) unsigned[words];
    case 6:
      return new wide;
    default:
      return new (std::nothrow) wide[1];
  }
}

__device__ void release(unsigned form, unsigned* block) {
  if (form < 4) std::free(block);
  if (form == 4 || form == 5) delete[] block;
  if (form == 6) delete reinterpret_cast<wide*>(block);
  if (form == 7) delete[] reinterpret_cast<wide*>(block);
}

__global__ void take() {
  const unsigned thread = (blockIdx.x * block_threads) + threadIdx.x;
  auto* const block = static_cast<unsigned*>(allocate(thread % forms));
  blocks[thread] = block;
  if (malloc_usable_size(block) < 4 * words) {
    atomicAdd(&faults, 1);
    return;
  }
  for (unsigned at = 0; at < words; ++at) block[at] = thread + at;
}

// Each thread frees the block of another.
__global__ void give_back() {
  const unsigned owner = threads - 1 - ((blockIdx.x * block_threads) + threadIdx.x);
  unsigned* const block = blocks[owner];
  for (unsigned at = 0; block != nullptr && at < words; ++at) {
    if (block[at] != owner + at) atomicAdd(&faults, 1);
  }
  release(owner % forms, block);
}

void launch(void (*kernel)(), hipStream_t stream) {
  hipLaunchKernelGGL(kernel, threads / block_threads, block_threads, 0, stream);
  REQUIRE(hipGetLastError() == hipSuccess);
}

void require_live_blocks(unsigned count) {
  unsigned found = 0;
  REQUIRE(hipDeviceSynchronize() == hipSuccess);
  REQUIRE(hipMemcpyFromSymbol(&found, HIP_SYMBOL(faults), sizeof found) == hipSuccess);
  REQUIRE(found == 0);
  REQUIRE(lanemalloc::device_heap().stats().live_blocks == count);
  REQUIRE(lanemalloc::device_heap().verify().empty());
}

// The last word of thread 0's block ends up as it was, for `give_back` to check.
void require_copies() {
  unsigned* block = nullptr;
  unsigned last = 0;
  unsigned filled = 0;
  REQUIRE(hipMemcpyFromSymbol(&block, HIP_SYMBOL(blocks), sizeof block) == hipSuccess);
  block += words - 1;
  REQUIRE(hipMemcpy(&last, block, sizeof last, hipMemcpyDeviceToHost) == hipSuccess);
  REQUIRE(hipMemset(block, 1, sizeof last) == hipSuccess);
  REQUIRE(hipMemcpy(&filled, block, sizeof filled, hipMemcpyDeviceToHost) == hipSuccess);
  REQUIRE(last == words - 1 && filled == 0x01010101);
  REQUIRE(hipMemcpy(block, &last, sizeof last, hipMemcpyHostToDevice) == hipSuccess);
}

}  // namespace

int main() {
  if (int devices = 0; hipGetDeviceCount(&devices) != hipSuccess || devices == 0) {
    take<<<1, 1>>>();
    REQUIRE(hipGetLastError() != hipSuccess);
    std::puts("no AMD GPU was found");
    return std::getenv("LANEMALLOC_TEST_REQUIRE_GPU") == nullptr ? 77 : 1;
  }

  // The first launch is captured, so the heap has to be made during the capture.
  hipStream_t stream = nullptr;
  hipGraph_t graph = nullptr;
  hipGraphExec_t replay = nullptr;
  REQUIRE(hipStreamCreate(&stream) == hipSuccess);
  REQUIRE(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) == hipSuccess);
  launch(take, stream);
  REQUIRE(hipStreamEndCapture(stream, &graph) == hipSuccess);
  REQUIRE(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0) == hipSuccess);
  REQUIRE(hipGraphLaunch(replay, stream) == hipSuccess);
  require_live_blocks(threads);
  require_copies();
  launch(give_back, stream);
  require_live_blocks(0);
  REQUIRE(hipGraphExecDestroy(replay) == hipSuccess);
  REQUIRE(hipGraphDestroy(graph) == hipSuccess);

  launch(take, nullptr);
  REQUIRE(hipDeviceReset() == hipSuccess);
  REQUIRE(lanemalloc::device_heap().stats().live_blocks == 0);
  std::puts("the drop-in works");
}
