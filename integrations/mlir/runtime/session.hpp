// The process's one device, its heap and its modules.
#pragma once

#include <exception>
#include <lanemalloc/heap.hpp>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "common/immortal.hpp"
#include "mlir/runtime/device_memory.hpp"

namespace lanemalloc::detail::mlir_support {

struct gpu_module;

struct gpu_kernel {
  gpu_module* module;
  std::string name;
};

// Modules are announced before `main`, ahead of the library's own initializers. So a module is
// loaded, and the device opened, only on first use.
struct gpu_module {
  std::string_view binary;
  std::unique_ptr<loaded_code> code;
  std::map<std::string, gpu_kernel> kernels;
};

class session {
 public:
  // Calls `action` with the session, which no other thread has meanwhile. Generated code takes no
  // errors, so one is reported here, and ends the process.
  template <class Action>
  static auto run(Action action) noexcept {
    // Never destroyed: modules are removed after the exit handlers.
    auto& only = immortal<session>();
    const std::scoped_lock lock(only.mutex_);
    try {
      return action(only);
    } catch (const std::exception& failure) {
      only.stop(failure.what());
    }
  }

  // Opens the device, if need be.
  device_memory& memory();
  void choose_device(int ordinal);
  // Waits for all work.
  void finish();

  gpu_module* add_module(std::string_view binary);
  void remove_module(const gpu_module* module);
  void launch(const gpu_kernel& kernel, const grid_shape& grid, unsigned shared_bytes,
              void** arguments);

  void* allocate(std::size_t bytes, bool is_shared);
  // Takes what kernels have allocated too.
  void free(void* block);

 private:
  struct allocation {
    std::shared_ptr<void> memory;
    std::size_t device_bytes;  // zero if the host can use it
  };

  friend session& immortal<session>() noexcept;
  session() = default;

  [[nodiscard]] bool is_on_device(const void* address) const;
  void load(gpu_module& module);
  void attach_heap_to(loaded_code& code);
  [[noreturn]] void stop(const std::string& message) noexcept;

  std::mutex mutex_;
  int ordinal_ = 0;
  std::unique_ptr<launcher> device_;
  std::unique_ptr<device_memory> memory_;
  std::list<gpu_module> modules_;
  std::map<const void*, allocation> allocations_;

  // These come with the first module that allocates.
  std::optional<heap> heap_;
  std::unique_ptr<driver> driver_;
  shared_memory failure_;
};

}  // namespace lanemalloc::detail::mlir_support
