#include "hip/hip_copies.hpp"

#include <algorithm>
#include <cstdio>
#include <lanemalloc/heap.hpp>
#include <new>
#include <vector>

#include "attach/rendezvous.hpp"
#include "driver/hsa/heaps.hpp"
#include "driver/hsa/queue.hpp"

namespace lanemalloc::detail::hip {
namespace {

constexpr std::size_t most_staged_bytes = std::size_t{16} << 20;

// One end of a copy: memory of a heap's, or any that HIP can reach.
class copy_end {
 public:
  // The drop-in's heaps are listed in the binary that provides the table.
  copy_end(const void* start, hipStream_t stream) noexcept
      : start_(reinterpret_cast<device_address>(start)),
        stream_(stream),
        heap_(hsa::heap_at(start)) {
    const heap_table* const table = join_process();
    if (!is_in_heap() && table != nullptr) heap_ = table->amd_heap_at(start);
  }

  [[nodiscard]] bool is_in_heap() const { return heap_.start != 0; }
  [[nodiscard]] bool has_room(std::size_t bytes) const {
    return is_in_heap() ? bytes <= heap_.start + heap_.bytes - start_ : start_ != 0;
  }

  hipError_t read(std::size_t offset, char* staged, std::size_t bytes) {
    if (!is_in_heap()) return through_hip(staged, reinterpret_cast<void*>(start_ + offset), bytes);
    gpu().copy_from_device(staged, start_ + offset, bytes);
    return hipSuccess;
  }

  hipError_t write(std::size_t offset, const char* staged, std::size_t bytes) {
    if (!is_in_heap()) return through_hip(reinterpret_cast<void*>(start_ + offset), staged, bytes);
    hsa::copy_for_any_queue(gpu(), start_ + offset, staged, bytes);
    return hipSuccess;
  }

 private:
  const hsa::gpu& gpu() { return gpu_ ? *gpu_ : gpu_.emplace(hsa::open_gpu(heap_.device)); }

  hipError_t through_hip(void* to, const void* from, std::size_t bytes) const {
    const hipError_t queued = hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream_);
    return queued == hipSuccess ? hipStreamSynchronize(stream_) : queued;
  }

  device_address start_;
  hipStream_t stream_;
  hsa::heap_range heap_;
  std::optional<hsa::gpu> gpu_;  // opened once, since that surveys every GPU
};

// `stage` fills the host's buffer with each part in turn.
template <class Stage>
hipError_t write_in_parts(copy_end& target, std::size_t bytes, hipStream_t stream,
                          Stage stage) noexcept {
  if (!target.has_room(bytes)) return hipErrorInvalidValue;
  // This is also what refuses a stream that is being captured.
  hipError_t status = hipStreamSynchronize(stream);
  try {
    std::vector<char> staged(std::min(bytes, most_staged_bytes));
    for (std::size_t done = 0; done < bytes && status == hipSuccess; done += staged.size()) {
      const std::size_t part = std::min(bytes - done, staged.size());
      status = stage(done, staged.data(), part);
      if (status == hipSuccess) status = target.write(done, staged.data(), part);
    }
    return status;
  } catch (const std::bad_alloc&) {
    return hipErrorOutOfMemory;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return hipErrorUnknown;
  }
}

}  // namespace

std::optional<hipError_t> copy_if_in_heap(void* to, const void* from, std::size_t bytes,
                                          hipStream_t stream) noexcept {
  copy_end target(to, stream);
  copy_end source(from, stream);
  if (bytes == 0 || (!target.is_in_heap() && !source.is_in_heap())) return std::nullopt;
  if (!source.has_room(bytes)) return hipErrorInvalidValue;
  return write_in_parts(target, bytes, stream,
                        [&](std::size_t offset, char* staged, std::size_t part) {
                          return source.read(offset, staged, part);
                        });
}

std::optional<hipError_t> fill_if_in_heap(void* to, int value, std::size_t bytes,
                                          hipStream_t stream) noexcept {
  copy_end target(to, stream);
  if (bytes == 0 || !target.is_in_heap()) return std::nullopt;
  return write_in_parts(target, bytes, stream,
                        [&](std::size_t /*offset*/, char* staged, std::size_t part) {
                          std::fill_n(staged, part, static_cast<char>(value));
                          return hipSuccess;
                        });
}

}  // namespace lanemalloc::detail::hip
