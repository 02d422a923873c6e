// Checked CUDA calls, device arrays and kernel timing.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>

namespace bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
using device_array = std::unique_ptr<T, cudaError_t (*)(void*)>;

template <class T>
device_array<T> make_zeroed(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  device_array<T> owner(memory, cudaFree);
  check(cudaMemset(memory, 0, count * sizeof(T)));
  return owner;
}

class stopwatch {
 public:
  stopwatch() {
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&stop_));
  }
  stopwatch(const stopwatch&) = delete;
  stopwatch& operator=(const stopwatch&) = delete;
  ~stopwatch() {
    cudaEventDestroy(start_);
    cudaEventDestroy(stop_);
  }

  // From an idle GPU, so the time includes the launch.
  template <class Launch>
  double microseconds_of(Launch launch) const {
    check(cudaDeviceSynchronize());
    check(cudaEventRecord(start_));
    launch();
    check(cudaEventRecord(stop_));
    check(cudaGetLastError());
    check(cudaEventSynchronize(stop_));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, stop_));
    return 1000.0 * milliseconds;
  }

 private:
  cudaEvent_t start_{};
  cudaEvent_t stop_{};
};

}  // namespace bench
