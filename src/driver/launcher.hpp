// Loads and runs a program's kernels, for `lanemalloc exec` and for MLIR's runtime. The library's
// own kernel goes through the `driver`, since it has to run beside the program's.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "driver/driver.hpp"

namespace lanemalloc::detail {

struct program_code {
  std::string architecture;  // "host", or a GPU's name such as "sm_90" or "gfx942"
  std::string native;        // machine code; a GPU's program may have none
  std::string portable;      // what the GPU's driver can compile instead
};

// Each has x, y and z.
struct grid_shape {
  std::array<unsigned, 3> blocks{1, 1, 1};
  std::array<unsigned, 3> threads{1, 1, 1};
};

// No more than this many registers lets a block have the most threads.
constexpr unsigned program_registers = 64;
constexpr unsigned most_block_threads = 1024;

struct launch_state {
  bool is_running = false;
  std::string fault;  // empty unless the device has stopped the launch
};

// Its launcher must outlive it, and none of its kernels may be running when it is destroyed.
class loaded_code {
 public:
  virtual ~loaded_code() = default;

  [[nodiscard]] virtual std::optional<device_address> find_variable(const char* name) = 0;
  // `arguments` points to each parameter's value, and is not needed once this returns. On CPU
  // threads a kernel has the two parameters of `start`, and the last launch must have ended.
  virtual void launch(const std::string& kernel, const grid_shape& grid, unsigned shared_bytes,
                      void** arguments) = 0;
  // Launches `entry(data, step)`.
  virtual void start(const char* entry, const grid_shape& grid, device_address data,
                     unsigned step) {
    std::array<void*, 2> arguments{&data, &step};
    launch(entry, grid, 0, arguments.data());
  }
};

// Runs kernels in the order in which they are given. One thread at a time may use it and its code,
// and members throw `lanemalloc::error`. After a fault the process has to end without destroying
// it.
class launcher {
 public:
  virtual ~launcher() = default;

  // For `open_driver`.
  [[nodiscard]] virtual int device() const noexcept = 0;
  // For each thread of a kernel whose stack the compiler could not bound.
  virtual void set_stack(std::size_t bytes) = 0;
  // For CPU threads, no code stands for what the process itself exports.
  [[nodiscard]] virtual std::unique_ptr<loaded_code> load(const program_code& code) = 0;
  // Does not wait.
  [[nodiscard]] virtual launch_state poll() = 0;
  // Waits for all launches, and gives the device's fault, if it has had one.
  virtual std::string finish() = 0;
};

std::unique_ptr<launcher> open_host_launcher();
std::unique_ptr<launcher> open_cuda_launcher(int device);
// `device` is an `amd_device`.
std::unique_ptr<launcher> open_hsa_launcher(int device);

// A program on the first device that its code is for.
struct loaded_program {
  loaded_program(const program_code& built, std::size_t stack_bytes);

  std::unique_ptr<launcher> device;
  std::unique_ptr<loaded_code> code;
};

// The first GPU's, such as "sm_90". Throws if there is none.
std::string cuda_architecture();
// The first AMD GPU's, such as "gfx942". Throws if there is none.
std::string hsa_architecture();

}  // namespace lanemalloc::detail
