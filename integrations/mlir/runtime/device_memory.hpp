// The host's memory operations on a launcher's device. Members throw `lanemalloc::error`, and one
// thread at a time calls them. They are done in order with the launcher's kernels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>

#include "driver/launcher.hpp"

namespace lanemalloc::detail::mlir_support {

class device_memory {
 public:
  virtual ~device_memory() = default;

  // The memory is aligned to 256 bytes, and all work has finished when its deleter is called.
  // The host can use it too if it `is_shared`.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes, bool is_shared) = 0;
  // Lets kernels use the host's own memory, and stops that.
  virtual void share(void* memory, std::size_t bytes) = 0;
  virtual void unshare(void* memory) = 0;

  // Either end may be the host's or the device's.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  // Stores the low `width` bytes of `value`, which are 2 or 4, `count` times.
  virtual void fill(void* to, std::uint32_t value, std::size_t width, std::size_t count) {
    constexpr std::size_t most_at_once = std::size_t{1} << 18;
    std::string pattern(std::min(count, most_at_once) * width, '\0');
    for (std::size_t at = 0; at < pattern.size(); at += width) {
      std::memcpy(&pattern[at], &value, width);
    }
    for (std::size_t done = 0; done < count; done += most_at_once) {
      copy(static_cast<char*>(to) + (done * width), pattern.data(),
           std::min(count - done, most_at_once) * width);
    }
  }
};

// Whether an address is in the device's own memory, which the host cannot read.
using device_memory_test = std::function<bool(const void*)>;

std::unique_ptr<device_memory> open_nvidia_memory(const launcher& kernels);
std::unique_ptr<device_memory> open_amd_memory(launcher& kernels, device_memory_test is_on_device);
std::unique_ptr<device_memory> open_cpu_memory();

}  // namespace lanemalloc::detail::mlir_support
