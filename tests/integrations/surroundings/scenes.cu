// Plain CUDA that meets trouble from outside the heap. It names nothing of lanemalloc's.
//
// usage: scenes SCENE      Prints what went wrong, if anything, and exits with 77 if there is no
// GPU.
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <new>
#include <string>

namespace {

constexpr std::size_t mib = std::size_t{1} << 20;
constexpr unsigned row_count = 500'000;

__device__ unsigned faults;
__device__ float* rows[row_count];

__global__ void make_rows() {
  const unsigned row = (blockIdx.x * blockDim.x) + threadIdx.x;
  rows[row] = new float[100];
  if (rows[row] == nullptr) atomicAdd(&faults, 1);
  if (rows[row] != nullptr) rows[row][99] = static_cast<float>(row);
}

__global__ void free_rows() {
  const unsigned row = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (rows[row] != nullptr && rows[row][99] != static_cast<float>(row)) atomicAdd(&faults, 1);
  delete[] rows[row];
}

// The list's head is in `rows`.
__global__ void fill_the_card() {
  void* list = nullptr;
  while (void* const block = malloc(mib)) {
    *static_cast<void**>(block) = list;
    list = block;
  }
  rows[threadIdx.x] = static_cast<float*>(list);
}

__global__ void empty_the_card(unsigned delay_ms) {
  for (; delay_ms != 0; --delay_ms) __nanosleep(1'000'000);
  for (void* list = rows[threadIdx.x]; list != nullptr;) {
    void* const next = *static_cast<void**>(list);
    free(list);
    list = next;
  }
}

// Its launch takes gigabytes, since every thread that could run needs this much.
__global__ void with_a_large_stack(unsigned at) {
  volatile unsigned cells[4000];
  for (unsigned index = 0; index < 4000; ++index) cells[index] = index;
  if (cells[at] != at) atomicAdd(&faults, 1);
}

struct huge {
  __device__ huge() { bytes[0] = 1; }
  volatile char bytes[256 * mib];
};

template <class T>
__device__ void expect_null(T* made) {
  rows[0] = reinterpret_cast<float*>(made);
  if (made != nullptr) atomicAdd(&faults, 1);
}

__global__ void fail_in_new() {
  expect_null(new char[256 * mib]);
#ifdef __clang__
  expect_null(new huge);  // nvcc would run the constructor on null, as it does on CUDA's heap
#endif
#ifndef STOCK
  expect_null(new (std::nothrow) huge);
  expect_null(new (std::nothrow) char[256 * mib]());
#endif
}

void check(const char* what, cudaError_t status) {
  if (status == cudaSuccess) status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  if (status != cudaSuccess) std::printf("%s: %s\n", what, cudaGetErrorName(status));
}

std::size_t free_bytes() {
  std::size_t unused = 0;
  std::size_t total = 0;
  check("cudaMemGetInfo", cudaMemGetInfo(&unused, &total));
  return unused;
}

void use_rows() {
  make_rows<<<row_count / 250, 250>>>();
  free_rows<<<row_count / 250, 250>>>();
  check("rows", cudaSuccess);
}

void fill_and_empty(unsigned delay_ms = 0) {
  fill_the_card<<<1, 512>>>();
  if (const std::size_t left = (check("fill", cudaSuccess), free_bytes());
      left < 64 * mib || left > 1024 * mib) {
    std::printf("a full heap leaves %zu MiB\n", left / mib);
  }
  empty_the_card<<<1, 512>>>(delay_ms);
  if (delay_ms == 0) check("empty", cudaSuccess);
}

void share_the_card() {
  // Less to fill makes it quicker.
  void* memory = nullptr;
  check("ballast", cudaMalloc(&memory, free_bytes() / 8 * 7));
  const std::size_t bytes = free_bytes() / 2;

  fill_and_empty();
  check("cudaMalloc", cudaMalloc(&memory, bytes));
  check("cudaFree", cudaFree(memory));

  fill_and_empty(200);
  check("cudaMalloc before the frees have run", cudaMalloc(&memory, bytes));
  check("cudaFree", cudaFree(memory));

  fill_and_empty();
  check("cudaMallocAsync", cudaMallocAsync(&memory, bytes, nullptr));
  check("cudaFreeAsync", cudaFreeAsync(memory, nullptr));

  fill_and_empty();
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  check("cudaMallocArray", cudaMallocArray(&array, &format, 16'384, 16'384));
  check("cudaFreeArray", cudaFreeArray(array));

  fill_and_empty();
  with_a_large_stack<<<1, 1>>>(5);
  check("a launch", cudaSuccess);

  if (cudaMalloc(&memory, 4 * bytes) != cudaErrorMemoryAllocation ||
      cudaGetLastError() != cudaErrorMemoryAllocation) {
    std::puts("a request that is too large does not fail as it should");
  }
  use_rows();
}

void rest_until_the_card_is_free() {
  fill_and_empty();
  for (int waited = 0; free_bytes() < 2048 * mib; ++waited) {
    if (waited == 100) {
      std::puts("the memory stays with the heap");
      return;
    }
    usleep(100'000);
  }
  use_rows();
}

// A request that no card can meet has the heap trimmed between the rounds.
void grow_and_shrink() {
  for (int round = 0; round < 2; ++round) {
    use_rows();
    void* memory = nullptr;
    cudaMalloc(&memory, mib * mib);
    cudaGetLastError();
  }
  use_rows();
}

}  // namespace

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): for an unknown scene
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || count < 2) return 77;
  const std::map<std::string, void (*)()> scenes{{"rows", use_rows},
                                                 {"share", share_the_card},
                                                 {"rest", rest_until_the_card_is_free},
                                                 {"breathe", grow_and_shrink},
                                                 {"new", [] { fail_in_new<<<1, 1>>>(); }}};
  scenes.at(words[1])();
  unsigned seen = 0;
  check("the scene", cudaMemcpyFromSymbol(&seen, faults, sizeof seen));
  if (seen != 0) std::printf("%u faults\n", seen);
}
