#include "cuda/late_code.hpp"

#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <chrono>

#include "common/bytes.hpp"
#include "cuda/memory_map.hpp"
#include "driver/cuda/context.hpp"
#include "relink/cubin.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

constexpr std::size_t window_bytes = 1 << 20;
constexpr std::size_t largest_cubin = 256 << 20;

// Other threads may unmap what this reads, which makes `into` shorter and is no fault.
void read_memory(std::string& into, std::uintptr_t start, std::size_t bytes) {
  into.resize(bytes);
  const iovec to{.iov_base = into.data(), .iov_len = bytes};
  const iovec from{.iov_base = reinterpret_cast<void*>(start), .iov_len = bytes};
  into.resize(std::max<ssize_t>(process_vm_readv(getpid(), &to, 1, &from, 1, 0), 0));
}

// Empty unless there is a whole cubin at `start`, which calls CUDA's heap.
std::set<std::string> allocating_kernels_at(std::uintptr_t start) try {
  std::string bytes;
  for (std::size_t wanted = 0; (wanted = least_cubin_bytes(bytes)) > bytes.size();) {
    if (wanted <= largest_cubin) read_memory(bytes, start, wanted);
    if (bytes.size() < wanted) return {};
  }
  const cubin code(bytes);
  const std::vector<symbol> symbols = code.symbols();
  std::set<std::string> kernels;
  if (code.is_relocatable() || std::ranges::none_of(symbols, &symbol::is_heap_import)) return {};
  for (const symbol& each : symbols) {
    if (each.is_kernel()) kernels.emplace(each.name);
  }
  return kernels;
} catch (const unreadable_image&) {
  return {};
}

}  // namespace

// CUDA refuses to set its heap's size once a kernel has used it.
bool has_cudas_heap_been_used() {
  if (!current_cuda_context()) return false;
  const relaxed_capture relaxed;
  std::size_t bytes = 0;
  return LANEMALLOC_DRIVER(cuCtxGetLimit)(&bytes, CU_LIMIT_MALLOC_HEAP_SIZE) == CUDA_SUCCESS &&
         LANEMALLOC_DRIVER(cuCtxSetLimit)(CU_LIMIT_MALLOC_HEAP_SIZE, bytes) ==
             CUDA_ERROR_INVALID_VALUE;
}

bool has_any_context() {
  int is_active = 0;
  int count = 0;
  LANEMALLOC_DRIVER(cuDeviceGetCount)(&count);
  for (int device = 0; device < count && is_active == 0; ++device) {
    unsigned flags = 0;
    LANEMALLOC_DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &is_active);
  }
  return is_active != 0 || current_cuda_context();
}

std::set<std::set<std::string>> modules_on_cudas_heap() {
  using clock = std::chrono::steady_clock;
  const auto deadline = clock::now() + std::chrono::seconds(2);
  std::vector<memory_region> regions = readable_regions();
  std::erase_if(regions, [](const memory_region& each) {
    return !each.is_anonymous || (each.protection & PROT_WRITE) == 0;
  });
  // The largest are likely to be the program's data.
  std::ranges::sort(regions, {}, [](const memory_region& each) { return each.end - each.start; });

  std::set<std::set<std::string>> found;
  std::string window;
  const auto search = [&](std::uintptr_t start, std::uintptr_t end) {
    read_memory(window, start, end - start);
    for (std::size_t at = 0; (at = window.find(cubin_magic, at)) != std::string::npos; ++at) {
      if (clock::now() < deadline) found.insert(allocating_kernels_at(start + at));
    }
  };
  const written_pages written;
  for (const memory_region& each : regions) {
    for (auto at = each.start; at < each.end && clock::now() < deadline; at += window_bytes) {
      written.for_each(at, std::min(at + window_bytes, each.end), search);
    }
  }
  found.erase(std::set<std::string>());
  return found;
}

}  // namespace lanemalloc::detail
