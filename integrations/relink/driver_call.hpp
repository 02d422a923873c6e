// Calls of the driver by the names and types of cuda.h, with no link-time dependence on it.
#pragma once

#include <cuda.h>

#include <atomic>

#include "driver/cuda/api.hpp"

// The driver's own function `name`, as a function object. It returns CUDA_ERROR_NOT_SUPPORTED if
// there is no such function. The second macro lets cuda.h add a version to the name first.
#define LANEMALLOC_DRIVER(name) LANEMALLOC_DRIVER_SYMBOL(name)
#define LANEMALLOC_DRIVER_SYMBOL(symbol)                            \
  ([] {                                                             \
    static constinit std::atomic<void*> remembered{nullptr};        \
    return ::lanemalloc::detail::driver_function<decltype(symbol)>{ \
        ::lanemalloc::detail::driver_symbol(#symbol, remembered)};  \
  }())

// Makes the call, and throws `lanemalloc::error` if it fails.
#define LANEMALLOC_CHECKED(name, ...) \
  ::lanemalloc::detail::cuda::check(LANEMALLOC_DRIVER(name)(__VA_ARGS__), #name)

namespace lanemalloc::detail {

// cuda::find_symbol, remembered. A guarded static would be a lock that is held while the dynamic
// loader's is taken, and programs call the driver from constructors, under that one.
inline void* driver_symbol(const char* name, std::atomic<void*>& known) noexcept {
  // Acquire and release: whoever has the address also sees the driver as its loading left it.
  void* address = known.load(std::memory_order_acquire);
  if (address == nullptr) {
    address = cuda::find_symbol(name);
    known.store(address, std::memory_order_release);
  }
  return address;
}

template <class Function>
struct driver_function;

template <class... Parameters>
struct driver_function<CUresult(Parameters...)> {
  CUresult operator()(Parameters... arguments) const {
    if (address == nullptr) return CUDA_ERROR_NOT_SUPPORTED;
    return reinterpret_cast<CUresult (*)(Parameters...)>(address)(arguments...);
  }

  void* address;
};

// Exempts the thread's calls from the rules of any stream capture that is in progress.
class relaxed_capture {
 public:
  relaxed_capture() : exchanged_(exchange()) {}
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() {
    if (exchanged_) exchange();
  }

 private:
  bool exchange() {
    return LANEMALLOC_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_) == CUDA_SUCCESS;
  }

  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool exchanged_;
};

}  // namespace lanemalloc::detail
