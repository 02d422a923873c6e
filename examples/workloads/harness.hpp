// Runs an example in each of its forms, times them, and checks them against a plain CPU result.
#pragma once

#include <lanemalloc/heap.hpp>
#include <lanemalloc/malloc_heap.hpp>

#include "machine.hpp"

namespace workloads {

// A hash of each row of a result. cudaMemcpy cannot read CUDA's heap, so rows are hashed in place.
using digests = std::vector<std::uint64_t>;

template <class T>
LANEMALLOC_HOST_DEVICE std::uint64_t digest_of(const T* row, std::size_t length) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(row);
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (std::size_t i = 0; i < length * sizeof(T); ++i) hash = (hash ^ bytes[i]) * 0x100000001b3;
  return hash;
}

// What kernels allocate from.
inline lanemalloc::heap_ref ref_of(const lanemalloc::heap& heap) { return heap.ref(); }
inline lanemalloc::malloc_heap ref_of(lanemalloc::malloc_heap heap) { return heap; }

// One run of one form.
class trial {
 public:
  // The process ends when the timed work has taken `limit_seconds`.
  trial(const machine& where, double limit_seconds);

  // Adds the work to the run's time.
  void time(const std::function<void()>& work);

  // `digest(row)` is called on the machine, outside the run's time.
  template <class Digest>
  void record(std::size_t rows, Digest digest) {
    const auto hashes = where_.allocate<std::uint64_t>(rows);
    std::uint64_t* const out = hashes.get();
    where_.for_each(rows, [=] LANEMALLOC_HOST_DEVICE(std::size_t row) { out[row] = digest(row); });
    result_.resize(rows);
    where_.copy(result_.data(), out, rows * sizeof *out);
  }

  // For threads to say that a vector could not grow.
  class shortage {
   public:
    explicit shortage(unsigned* count) : count_(count) {}

    LANEMALLOC_HOST_DEVICE void report() const {
#ifdef __CUDA_ARCH__
      atomicAdd(count_, 1U);
#else
      __atomic_fetch_add(count_, 1U, __ATOMIC_RELAXED);
#endif
    }

   private:
    unsigned* count_;
  };
  shortage out_of_memory() const { return shortage(failures_.get()); }

  double milliseconds() const { return 1000 * seconds_; }
  // What is wrong with the result, or nothing.
  std::string fault(const digests& expected) const;

 private:
  const machine& where_;
  double limit_seconds_;
  double seconds_ = 0;
  buffer<unsigned> failures_;
  digests result_;
};

// An input on a machine, and the three ways to work on it.
struct problem {
  digests expected;
  std::function<void(trial&)> counted;
  std::function<void(trial&, const lanemalloc::heap&)> on_lanemalloc;
  std::function<void(trial&, lanemalloc::malloc_heap)> on_malloc;
};

struct example {
  const char* name;
  const char* unit;  // what the size counts
  std::size_t default_size;
  std::size_t cuda_heap_bytes_each;  // CUDA's heap cannot grow, so this is several times the need
  problem (*make)(const machine&, std::size_t size);
};

// Runs the example that the command line names, and returns the exit status.
int run(std::initializer_list<example> examples, int argc, char** argv);

}  // namespace workloads
