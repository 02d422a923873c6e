// A grid of threads that hold a block each from one kernel to the next.
#pragma once

#include "checking_kernels.cuh"
#include "cuda_support.cuh"
#include "timed_kernels.cuh"

namespace bench {

inline unsigned blocks_for(std::uint32_t threads, std::uint32_t block_threads) {
  return (threads + block_threads - 1) / block_threads;
}

// A kernel's first launch loads its code and sets up the heap. An empty grid pays for that,
// untimed.
inline shape nobody() {
  shape grid;
  grid.threads = 0;
  return grid;
}

template <class T>
T read(const device_array<T>& value) {
  T copy{};
  check(cudaGetLastError());
  check(cudaMemcpy(&copy, value.get(), sizeof copy, cudaMemcpyDeviceToHost));
  return copy;
}

class batch {
 public:
  batch(const shape& grid, std::uint32_t block_threads)
      : grid_(grid),
        size_of_(grid),
        width_(block_threads),
        count_(blocks_for(grid.threads, block_threads)),
        blocks_(make_zeroed<void*>(grid.threads)) {
    allocate_batch<<<1, 1>>>(nobody(), size_of_, 0, nullptr);
    release_batch<<<1, 1>>>(nobody(), nullptr);
  }

  // All three return their kernel's time in microseconds.
  double allocate() {
    first_key_ += grid_.threads;
    return watch_.microseconds_of(
        [&] { allocate_batch<<<count_, width_>>>(grid_, size_of_, first_key_, blocks_.get()); });
  }
  double release() {
    return watch_.microseconds_of([&] { release_batch<<<count_, width_>>>(grid_, blocks_.get()); });
  }
  double replace(const shape& workers, const device_array<tally>& totals) {
    return watch_.microseconds_of([&] {
      replace_some<<<blocks_for(workers.threads, width_), width_>>>(
          workers, grid_.threads, size_of_, first_key_, ++replacements_, blocks_.get(),
          totals.get());
    });
  }

  // Returns the bytes that the batch holds.
  std::uint64_t verify(coverage extent, const device_array<tally>& totals) {
    const word before = read(totals).granted_bytes;
    mark_batch<<<count_, width_>>>(grid_, size_of_, first_key_, blocks_.get(), extent,
                                   totals.get());
    check_batch<<<count_, width_>>>(grid_, size_of_, first_key_, blocks_.get(), extent,
                                    totals.get());
    return read(totals).granted_bytes - before;
  }

  void keep_some_in(survivor* kept, word room, const device_array<tally>& totals) {
    keep_some<<<count_, width_>>>(grid_, size_of_, first_key_, blocks_.get(), kept, room,
                                  totals.get());
  }

 private:
  shape grid_;
  size_picker size_of_;
  unsigned width_;
  unsigned count_;
  device_array<void*> blocks_;
  std::uint32_t first_key_ = 0;  // differs from round to round, and so do sizes and marks
  std::uint32_t replacements_ = 0;
  stopwatch watch_;
};

}  // namespace bench
