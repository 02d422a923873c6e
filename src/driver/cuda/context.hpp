// Which CUDA context the calling thread is in.
#pragma once

#include <cstdint>
#include <optional>

namespace lanemalloc::detail {

// Where code runs. A device that has no contexts has one such, with any `id`.
struct device_context {
  int device;
  // Never reused in a process. A context's handle is: it stays the same across cudaDeviceReset.
  std::uint64_t id;
};

// Nothing where there is no driver, no current context, or a destroyed one. Cheap enough for every
// kernel launch, and it neither initialises the driver nor creates a context.
std::optional<device_context> current_cuda_context() noexcept;

}  // namespace lanemalloc::detail
