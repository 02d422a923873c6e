// A code object that is loaded on an AMD GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "driver/hsa/gpu.hpp"
#include "driver/hsa/metadata.hpp"

namespace lanemalloc::detail::hsa {

// Valid as long as its module.
struct loaded_kernel {
  const kernel_description* description = nullptr;
  std::uint64_t object = 0;
};

// Members throw `lanemalloc::error`. None waits for kernels, so its own must have ended before it
// is destroyed.
class loaded_module {
 public:
  // Keeps a copy of `elf`.
  loaded_module(const gpu& device, std::string_view elf);
  loaded_module(const loaded_module&) = delete;
  loaded_module& operator=(const loaded_module&) = delete;
  ~loaded_module() { unload(); }

  // Only a variable of default or protected visibility can be found.
  [[nodiscard]] std::optional<device_address> find_global(const std::string& name) const;
  [[nodiscard]] loaded_kernel find_kernel(std::string_view name) const;

 private:
  void load();
  void unload() noexcept;
  [[nodiscard]] std::optional<std::uint64_t> ask(const std::string& name, int attribute) const;

  agent device_;
  // The bytes must outlive the reader, and the reader the executable.
  std::string elf_;
  code_description code_;
  reader reader_;
  executable executable_;
};

}  // namespace lanemalloc::detail::hsa
