#include "cuda/stand_aside.hpp"

#include <algorithm>
#include <lanemalloc/override/extended_calls.hpp>
#include <mutex>
#include <set>

#include "attach/rendezvous.hpp"
#include "common/bytes.hpp"
#include "common/error_text.hpp"
#include "common/immortal.hpp"
#include "common/sizes.hpp"
#include "cuda/callers.hpp"
#include "cuda/notices.hpp"
#include "diagnostics/messages.hpp"
#include "driver/cuda/context.hpp"
#include "driver/driver.hpp"
#include "heap/option_table.hpp"
#include "relink/driver_call.hpp"
#include "relink/instruction.hpp"

namespace lanemalloc::detail {
namespace {

// Whether it may call calloc, realloc or malloc_usable_size. Their tags are constants in its code.
bool needs_more_than_cudas_heap(const cubin& code) {
  bool makes_aligned_calls = false;
  for (const symbol& each : code.symbols()) {
    if (!each.is_heap_import() || each.name == "malloc" || each.name == "free") continue;
    if (each.name != "__cuda_syscall_aligned_malloc") return true;
    makes_aligned_calls = true;
  }
  const auto is_tag = [](std::uint32_t word) {
    const std::uint64_t tag = (std::uint64_t{word} << 32) & ~extended_call::greatest_operand;
    return tag >= extended_call::zeroed && tag <= extended_call::measured;
  };
  for (std::uint32_t index = 1; makes_aligned_calls && index < code.section_count(); ++index) {
    const bool is_code = (code.section(index).sh_flags & SHF_EXECINSTR) != 0;
    if (!is_code && !code.name_of(index).starts_with(".nv.constant")) continue;
    const std::string_view bytes = code.contents(index);
    for (std::size_t at = 4; at + 4 <= bytes.size(); at += is_code ? sizeof(instruction) : 4) {
      if (is_tag(read_at<std::uint32_t>(bytes, at))) return true;
    }
  }
  return false;
}

}  // namespace

bool may_stand_aside() {
  return is_under_compute_sanitizer() && !needs_own_heap.load(std::memory_order_relaxed) &&
         !wants_callers();
}

bool stands_aside_for(const cubin& code) {
  if (needs_more_than_cudas_heap(code)) {
    needs_own_heap.store(true, std::memory_order_relaxed);
    note_unsanitized(has_stood_aside.load(std::memory_order_relaxed));
    return false;
  }
  has_stood_aside.store(true, std::memory_order_relaxed);
  return true;
}

std::size_t size_of_cudas_heap(std::size_t bytes) {
  std::size_t free = 0;
  std::size_t total = 0;
  if (LANEMALLOC_DRIVER(cuMemGetInfo_v2)(&free, &total) != CUDA_SUCCESS) return bytes;
  settings chosen;
  try {
    chosen = read_settings({});
  } catch (const std::exception& failure) {
    print_lines(without_prefix(failure.what()));
  }
  const std::optional<memory_size> given = chosen.reserve ? chosen.reserve : chosen.limit;
  return std::max<std::size_t>(
      bytes, given ? std::min(given->on_device_with(total), free / 8 * 7) : free / 4);
}

void enlarge_cudas_heap() noexcept try {
  struct enlarged_contexts {
    std::mutex mutex;
    std::set<std::uint64_t> ids;
  };
  const auto current = current_cuda_context();
  enlarged_contexts& all = immortal<enlarged_contexts>();
  const std::scoped_lock lock(all.mutex);
  if (!current || !all.ids.insert(current->id).second) return;
  const relaxed_capture relaxed;
  std::size_t bytes = 0;
  LANEMALLOC_DRIVER(cuCtxGetLimit)(&bytes, CU_LIMIT_MALLOC_HEAP_SIZE);
  heap_table& table = *join_process();
  if (!table.nominal_size(current->device)) table.set_nominal_size(current->device, bytes);
  LANEMALLOC_DRIVER(cuCtxSetLimit)(CU_LIMIT_MALLOC_HEAP_SIZE, size_of_cudas_heap(bytes));
  LANEMALLOC_DRIVER(cuCtxGetLimit)(&bytes, CU_LIMIT_MALLOC_HEAP_SIZE);
  print_lines("compute-sanitizer knows only CUDA's heap, so the program uses that, with " +
              format_size(bytes) + ". LANEMALLOC_LIMIT sets how much.");
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace lanemalloc::detail
