// The host side of the explicit API: the owner of a heap, its options and its statistics.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <lanemalloc/heap_ref.hpp>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace lanemalloc {

// What every host function throws. `what()` starts with "lanemalloc: ".
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The device of the calling thread's CUDA context; else its HIP device, in a process that has
// loaded HIP; else NVIDIA GPU 0; else the CPU.
inline constexpr int default_device = -1;
// As a device: plain host memory, for CPU threads.
inline constexpr int host_device = -2;
// An AMD GPU, numbered as `lanemalloc info` lists them. Not run on AMD hardware.
constexpr int amd_device(int index) { return 0x10000 + index; }

// A heap's settings. One that is not set is read from its LANEMALLOC_* variable as a heap is made.
class options {
 public:
  // A CUDA device ordinal, an `amd_device`, `default_device` or `host_device`.
  options& device(int ordinal);
  // The most memory that the heap may take, metadata included.
  options& limit(std::size_t bytes);
  // Memory to map up front.
  options& reserve(std::size_t bytes);
  // Sets an option from text, such as ("limit", "512 MiB"). Throws on a bad name or value.
  options& set(const std::string& name, const std::string& value);

 private:
  friend class heap;

  int device_ = default_device;
  std::map<std::string, std::string> values_;
};

// The result of heap::stats().
struct statistics {
  std::uint64_t live_bytes;       // in live blocks, each counted at its usable size
  std::uint64_t live_blocks;      // allocated and not yet freed
  std::uint64_t peak_bytes;       // the most that pages in use have held at once
  std::uint64_t mapped_bytes;     // taken from the device, metadata included
  std::uint64_t limit_bytes;      // the limit, after rounding
  std::uint64_t growths;          // times that memory was added after the heap was made
  std::uint64_t failed_requests;  // calls that returned NULL
  std::uint64_t invalid_frees;    // double frees, and frees of anything else but a live block
  std::uint64_t damaged_blocks;   // overruns and writes after free that kernels have found
};

// One entry of heap::blocks().
struct live_block {
  void* address;      // where it starts
  std::size_t bytes;  // its usable size
};

// What heap::pack() works on. The three arrays are in memory that the heap's device can use, and
// do not overlap.
struct ragged_rows {
  ragged_rows() = default;  // for types that are known only at run time: set each field
  // Takes the three sizes from the types.
  template <class T, class Length, class Offset>
  ragged_rows(T* const* row_blocks, const Length* row_lengths, std::size_t rows,
              Offset* row_offsets)
      : blocks(row_blocks),
        lengths(row_lengths),
        count(rows),
        offsets(row_offsets),
        element_bytes(sizeof(T)),
        length_bytes(sizeof(Length)),
        offset_bytes(sizeof(Offset)) {
    static_assert(std::is_trivially_copyable_v<T>, "lanemalloc: pack moves elements as bytes");
    static_assert(std::is_integral_v<Length> && std::is_integral_v<Offset>,
                  "lanemalloc: lengths and offsets are integers");
  }

  const void* blocks = nullptr;   // a pointer for each row: a live block, or null if it is empty
  const void* lengths = nullptr;  // the elements in each row
  std::size_t count = 0;          // of rows
  void* offsets = nullptr;        // gets `count + 1` entries, from 0 to the sum of the lengths
  std::size_t element_bytes = 1;  // of one element
  std::size_t length_bytes = 8;   // of one length: 4 or 8
  std::size_t offset_bytes = 8;   // of one offset: 4 or 8
  bool frees = true;              // whether the blocks are freed afterwards
};

// Gives heap::pack() memory for so many elements, aligned to 16 bytes, that the device can write.
using value_allocator = std::function<void*(std::size_t elements)>;

class heap;

namespace detail {

// What a heap has wanted of its device so far.
struct heap_demand {
  std::uint64_t mapped_bytes = 0;
  std::uint64_t growths = 0;
  std::uint64_t limit_bytes = ~std::uint64_t{0};
  std::uint64_t failed_requests = 0;
};

// Text that can pass between binaries, which need not share a C++ runtime.
using failure_text = std::array<char, 512>;

// A process can hold several static copies of the library, which share heaps. Calling through this
// interface runs the code, and so the service thread and driver state, of the copy that made one.
// An exception cannot pass from one C++ runtime to another, so a member that fails sets `why`.
class heap_owner {
 public:
  heap_owner() = default;
  heap_owner(const heap_owner&) = delete;
  heap_owner& operator=(const heap_owner&) = delete;

  virtual void destroy() noexcept = 0;
  // The reports that are due when the heap ends. Only the first call of the second prints them.
  virtual void read_for_final_reports() noexcept = 0;
  virtual void print_final_reports() noexcept = 0;

  [[nodiscard]] virtual void* handle() const noexcept = 0;
  [[nodiscard]] virtual int device() const noexcept = 0;
  [[nodiscard]] virtual statistics stats(failure_text& why) noexcept = 0;
  [[nodiscard]] virtual void* allocate(failure_text& why, std::size_t bytes) noexcept = 0;
  virtual void free(failure_text& why, void* block) noexcept = 0;
  virtual std::size_t trim(failure_text& why) noexcept = 0;
  virtual void reset(failure_text& why, void* stream) noexcept = 0;
  virtual void set_limit(failure_text& why, std::size_t bytes) noexcept = 0;
  [[nodiscard]] virtual std::vector<live_block> blocks(failure_text& why) noexcept = 0;
  [[nodiscard]] virtual std::vector<std::string> verify(failure_text& why) noexcept = 0;
  // Puts the stream's later work after the latest reset, whichever stream that was in.
  virtual void follow_reset(failure_text& why, void* stream) noexcept = 0;
  // These wait for kernels, and change the handle. The first returns the path of the file.
  virtual std::string start_profile(failure_text& why, const char* path) noexcept = 0;
  virtual void stop_profile(failure_text& why) noexcept = 0;
  // Trims the heap after a call of the program's has run out of device memory, and says whether to
  // retry that call. It may first give running kernels a while to free their blocks.
  virtual bool make_room(bool waits_for_kernels) noexcept = 0;
  // `allocate` does not throw: it returns false.
  virtual std::size_t pack(failure_text& why, const ragged_rows& rows,
                           const std::function<bool(std::size_t, void*&)>& allocate,
                           void* stream) noexcept = 0;
  [[nodiscard]] virtual std::size_t usable_size(failure_text& why, const void* block) noexcept = 0;
  // These two make no driver call. The first prints what kernels have posted.
  virtual void report() noexcept = 0;
  [[nodiscard]] virtual heap_demand demand() const noexcept = 0;

 protected:
  ~heap_owner() = default;
};

struct destroy_owner {
  void operator()(heap_owner* owner) const noexcept { owner->destroy(); }
};

// Calls a member of the owner, and throws if it has failed.
template <class Member, class... Arguments>
auto ask(heap_owner& owner, Member member, Arguments&&... arguments) {
  failure_text why;
  why[0] = '\0';
  const auto call = [&] { return (owner.*member)(why, std::forward<Arguments>(arguments)...); };
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
    if (why[0] != '\0') throw error(why.data());
  } else {
    auto result = call();
    if (why[0] != '\0') throw error(why.data());
    return result;
  }
}

// Throws if the heap has been moved from.
inline heap_owner& owner_of(const heap& of);
// For a heap whose context is about to go, after which it could not be read.
inline void make_final_reports(const heap& ending) noexcept;

}  // namespace detail

// Owns a heap's memory. Destroying it waits for the work that its CUDA context is running, and no
// kernel may use the heap afterwards. Members are thread-safe, and throw `error` on failure.
class heap {
 public:
  // Makes a heap that grows on demand. Throws if the options conflict or the device cannot be used.
  explicit heap(const options& settings = {});

  // The reference to pass to kernels.
  [[nodiscard]] heap_ref ref() const { return heap_ref(owner().handle()); }
  // A CUDA device ordinal, an `amd_device` or `host_device`.
  [[nodiscard]] int device() const { return owner().device(); }
  // The current statistics. Does not wait for kernels, so they are exact only when none is running.
  [[nodiscard]] statistics stats() const { return detail::ask(owner(), &owner_type::stats); }
  // The live blocks, by address. It does not wait for kernels either.
  [[nodiscard]] std::vector<live_block> blocks() const {
    return detail::ask(owner(), &owner_type::blocks);
  }
  // Waits for the context's kernels, checks every invariant, and returns a line for each fault.
  // Nothing may start to use the heap meanwhile.
  [[nodiscard]] std::vector<std::string> verify() const {
    return detail::ask(owner(), &owner_type::verify);
  }

  // malloc and free from the host; blocks may cross to and from kernels. Null if out of memory.
  // These and the next three may overlap kernels. On a GPU they run a one-warp kernel and wait.
  [[nodiscard]] void* malloc(std::size_t bytes) const {
    return detail::ask(owner(), &owner_type::allocate, bytes);
  }
  void free(void* block) const { detail::ask(owner(), &owner_type::free, block); }
  // Zero unless `block` is the start of a live block.
  [[nodiscard]] std::size_t usable_size(const void* block) const {
    return detail::ask(owner(), &owner_type::usable_size, block);
  }
  // Gives unused memory back to the device, and returns how many bytes.
  // NOLINTNEXTLINE(modernize-use-nodiscard): the count is of no use to most callers
  std::size_t trim() const { return detail::ask(owner(), &owner_type::trim); }
  // Changes the limit, and trims if more is mapped. Live blocks stay. Throws if it is too small.
  void set_limit(std::size_t bytes) const { detail::ask(owner(), &owner_type::set_limit, bytes); }

  // Frees every block, in order with the work in `stream` (a cudaStream_t, CUstream or
  // hipStream_t). Nothing else may use the heap at that moment. The call waits only on an AMD GPU.
  void reset(void* stream = nullptr) const { detail::ask(owner(), &owner_type::reset, stream); }

  // Copies the rows end to end into what `allocate` returns, writes their offsets, frees their
  // blocks, and returns the number of elements. It waits for `stream` to learn that number, and
  // leaves the copying and freeing queued there. If a row is faulty it throws, and frees nothing.
  // NOLINTNEXTLINE(modernize-use-nodiscard): `allocate` is told the number too
  std::size_t pack(const ragged_rows& rows, const value_allocator& allocate,
                   void* stream = nullptr) const {
    if (!allocate) throw error("lanemalloc: cannot pack: `allocate` is null");
    std::exception_ptr thrown;
    const auto try_to_allocate = [&](std::size_t elements, void*& values) {
      try {
        values = allocate(elements);
      } catch (...) {
        thrown = std::current_exception();
      }
      return !thrown;
    };
    const std::size_t count =
        detail::ask(owner(), &owner_type::pack, rows, try_to_allocate, stream);
    if (thrown) std::rethrow_exception(thrown);
    return count;
  }

 private:
  friend detail::heap_owner& detail::owner_of(const heap& of);
  friend void detail::make_final_reports(const heap& ending) noexcept;
  using owner_type = detail::heap_owner;

  [[nodiscard]] detail::heap_owner& owner() const {
    if (!owner_) throw error("lanemalloc: this heap has been moved from");
    return *owner_;
  }

  std::unique_ptr<detail::heap_owner, detail::destroy_owner> owner_;
};

inline detail::heap_owner& detail::owner_of(const heap& of) { return of.owner(); }

inline void detail::make_final_reports(const heap& ending) noexcept {
  if (!ending.owner_) return;
  ending.owner_->read_for_final_reports();
  ending.owner_->print_final_reports();
}

}  // namespace lanemalloc
