#include "openmp/attach.hpp"

#include <lanemalloc/openmp/binding.h>

#include <cstdint>
#include <cstdio>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "attach/rendezvous.hpp"
#include "common/immortal.hpp"
#include "driver/cuda/api.hpp"
#include "driver/cuda/primary_context.hpp"
#include "driver/driver.hpp"
#include "openmp/device_identity.hpp"
#include "openmp/openmp_api.hpp"

namespace lanemalloc::detail::openmp {
namespace {

// What this binary's code has been told on one device.
struct attachment {
  std::uint64_t epoch = 0;  // real epochs start at 1
  bool has_reported = false;
  std::optional<int> device;

  std::optional<int> identify(int device_num) {
    if (!device) device = identify_device(device_num);
    return device;
  }
};

// Its mutex also guards the calls of handover.h, and ranks above each `openmp_device`'s.
struct binary_state {
  std::mutex mutex;
  std::map<int, attachment> devices;
};

// Holds an OpenMP device's entry in the process's table.
class locked_device {
 public:
  locked_device(heap_table& table, int device_num, int device)
      : table_(&table), device_(device), entry_(table.openmp_entry(device_num)) {
    if (entry_ == nullptr) throw error("lanemalloc: the host is out of memory");
    lock_ = std::unique_lock(entry_->mutex);
  }

  [[nodiscard]] std::optional<int>& meaning() const { return entry_->meaning; }
  void announce_change() const { table_->advance_epoch(); }

  [[nodiscard]] const heap& heap_for(int meaning) const {
    failure_text why{};
    heap*& found = entry_->heaps.at(static_cast<std::size_t>(meaning));
    if (meaning == LANEMALLOC_PER_DEVICE && device_ != host_device) {
      // CUDA or HIP code shares it, and the table knows if a reset has replaced it.
      found = table_->acquire({.device = device_, .id = 0}, why).owner;
    } else if (found == nullptr) {
      found = table_->add_heap(device_, meaning == LANEMALLOC_PER_PROCESS, why);
      // Device code has to know it, to free its blocks.
      if (found != nullptr) announce_change();
    }
    if (found == nullptr) throw error(why.data());
    return *found;
  }

  [[nodiscard]] lanemalloc_omp_binding binding() const {
    const auto handle = [&](int meaning) {
      const heap* const made = entry_->heaps.at(static_cast<std::size_t>(meaning));
      return made == nullptr ? nullptr : made->ref().handle();
    };
    void* const own = heap_for(LANEMALLOC_PER_DEVICE).ref().handle();
    return {.for_new_blocks = handle(meaning().value_or(LANEMALLOC_PER_DEVICE)),
            .per_device = own,
            .per_region = handle(LANEMALLOC_PER_REGION),
            .per_process = handle(LANEMALLOC_PER_PROCESS)};
  }

  // OpenMP's streams are not ordered after the one that the reset is queued in.
  void empty(const heap& arena) const {
    arena.reset();
    if (!is_cuda_device(device_)) return;
    const primary_context inside(device_);
    const cuda::api& cu = cuda::open_library().functions;
    cu.check(cu.stream_synchronize(nullptr), "cuStreamSynchronize");
  }

 private:
  heap_table* table_;
  int device_;
  openmp_device* entry_;
  std::unique_lock<std::mutex> lock_;
};

template <class Action>
decltype(auto) with_device(int device_num, Action action) {
  heap_table& table = join_process_or_throw();
  auto& binary = immortal<binary_state>();
  const std::scoped_lock lock(binary.mutex);
  const std::optional<int> device = binary.devices[device_num].identify(device_num);
  if (!device) {
    throw error("lanemalloc: " + std::to_string(device_num) +
                " is not an OpenMP device that this program has code for; there are " +
                std::to_string(omp_get_num_devices()) + " devices");
  }
  return action(locked_device(table, device_num, *device));
}

void require_known(lanemalloc_meaning meaning) {
  if (meaning == LANEMALLOC_PER_DEVICE || meaning == LANEMALLOC_PER_REGION ||
      meaning == LANEMALLOC_PER_PROCESS) {
    return;
  }
  throw error("lanemalloc: " + std::to_string(meaning) + " is not a lanemalloc_meaning");
}

void attach(heap_table& table, int device_num, attachment& told) {
  // Read first, so that a change during the handover brings the next region back here.
  const std::uint64_t epoch = table.epoch();
  if (told.epoch == epoch) return;
  if (const std::optional<int> device = told.identify(device_num)) {
    const lanemalloc_omp_binding heaps = locked_device(table, device_num, *device).binding();
    lanemalloc_omp_bind(device_num, &heaps);
  }
  told.epoch = epoch;
  told.has_reported = false;
}

}  // namespace

void attach_before_region(int device_num) noexcept {
  heap_table* const table = join_process();
  if (table == nullptr) return;
  if (device_num == unnamed_device) device_num = omp_get_default_device();

  auto& binary = immortal<binary_state>();
  const std::scoped_lock lock(binary.mutex);
  attachment* told = nullptr;
  try {
    told = &binary.devices[device_num];
    attach(*table, device_num, *told);
  } catch (const std::exception& failure) {
    if (told != nullptr && std::exchange(told->has_reported, true)) return;
    std::fprintf(stderr, "%s\nlanemalloc: so target regions on OpenMP device %d have no heap\n",
                 failure.what(), device_num);
  }
}

void detach_all() noexcept {
  if (heap_table* const table = join_process()) table->advance_epoch();
}

const heap& heap_for(int device_num, lanemalloc_meaning meaning) {
  require_known(meaning);
  return with_device(device_num, [&](const locked_device& device) -> const heap& {
    return device.heap_for(meaning);
  });
}

void begin_meaning(int device_num, lanemalloc_meaning meaning) {
  require_known(meaning);
  with_device(device_num, [&](const locked_device& device) {
    if (device.meaning()) {
      throw error("lanemalloc: lanemalloc_omp_begin does not nest; call lanemalloc_omp_end first");
    }
    (void)device.heap_for(meaning);
    device.meaning() = meaning;
    device.announce_change();
  });
}

void end_meaning(int device_num) {
  with_device(device_num, [](const locked_device& device) {
    const std::optional<int> ended = std::exchange(device.meaning(), std::nullopt);
    if (!ended) throw error("lanemalloc: lanemalloc_omp_end has no lanemalloc_omp_begin to end");
    device.announce_change();
    if (ended == LANEMALLOC_PER_REGION) device.empty(device.heap_for(*ended));
  });
}

}  // namespace lanemalloc::detail::openmp
