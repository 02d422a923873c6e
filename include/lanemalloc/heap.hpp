// The host side of the explicit API: the owner of a heap, its options and its statistics.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lanemalloc/heap_ref.hpp>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

namespace lanemalloc {

// What every host function throws. `what()` starts with "lanemalloc: ".
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The device of the calling thread's CUDA context, else GPU 0, else the CPU where there is no GPU.
inline constexpr int default_device = -1;
// Plain memory, for CPU threads.
inline constexpr int host_device = -2;

// An option that is not set here is read from its LANEMALLOC_* variable when the heap is made.
class options {
 public:
  // A CUDA device ordinal, `default_device` or `host_device`.
  options& device(int ordinal);
  // The most memory that the heap may take, metadata included.
  options& limit(std::size_t bytes);
  // Memory to map up front.
  options& reserve(std::size_t bytes);
  // Sets an option as a user types it, such as ("limit", "512 MiB"). Throws if it does not read.
  options& set(const std::string& name, const std::string& value);

 private:
  friend class heap;

  int device_ = default_device;
  std::map<std::string, std::string> values_;
};

struct statistics {
  std::uint64_t live_bytes;  // in live blocks, each counted at its usable size
  std::uint64_t live_blocks;
  std::uint64_t peak_bytes;    // the most that pages in use have held at once
  std::uint64_t mapped_bytes;  // taken from the device, metadata included
  std::uint64_t limit_bytes;
  std::uint64_t growths;
  std::uint64_t failed_requests;  // calls that returned NULL
};

namespace detail {

// A process can hold several static copies of the library, which share heaps. Calling through this
// interface runs the code, and so the service thread and driver state, of the copy that made one.
class heap_owner {
 public:
  heap_owner() = default;
  heap_owner(const heap_owner&) = delete;
  heap_owner& operator=(const heap_owner&) = delete;
  virtual ~heap_owner() = default;

  [[nodiscard]] virtual void* handle() const noexcept = 0;
  [[nodiscard]] virtual int device() const noexcept = 0;
  [[nodiscard]] virtual statistics stats() const = 0;
};

}  // namespace detail

// Owns a heap's memory. Destroying it waits for the work that its CUDA context is running, and no
// kernel may use the heap afterwards. Its const members may be called from several threads at once.
class heap {
 public:
  explicit heap(const options& settings = {});

  [[nodiscard]] heap_ref ref() const { return heap_ref(owner().handle()); }
  // A CUDA device ordinal, or `host_device`.
  [[nodiscard]] int device() const { return owner().device(); }
  // Does not wait for kernels: the figures are exact when none is using the heap.
  [[nodiscard]] statistics stats() const { return owner().stats(); }

 private:
  [[nodiscard]] const detail::heap_owner& owner() const {
    if (!owner_) throw error("lanemalloc: this heap has been moved from");
    return *owner_;
  }

  std::unique_ptr<detail::heap_owner> owner_;
};

}  // namespace lanemalloc
