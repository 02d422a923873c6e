#include "openmp/attach.hpp"

#include <lanemalloc/openmp/binding.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "attach/attach.hpp"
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
struct told_device {
  attachment last;
  bool has_reported = false;
  std::optional<int> device;

  // Nothing if a region there runs as the host's own code.
  std::optional<device_context> identify(int device_num) {
    if (!device) device = identify_device(device_num);
    if (!device) return std::nullopt;
    // Each of OpenMP's CPU devices has a heap of its own. No CUDA context has the id 0.
    return device_context{*device,
                          static_cast<std::uint64_t>(*device == host_device ? device_num : 0)};
  }
};

// Its mutex also guards the calls of handover.h, and ranks above `process_state`'s.
struct binary_state {
  std::mutex mutex;
  std::map<int, told_device> devices;
};

// What the binaries of the process share. Its mutex ranks above the table's.
struct process_state {
  struct device {
    std::array<heap*, 3> heaps{};  // by `lanemalloc_meaning`
    std::optional<int> meaning;    // between lanemalloc_omp_begin and its end
  };

  std::mutex mutex;
  std::map<int, device> devices;
};

// Holds one OpenMP device's part of that.
class locked_device {
 public:
  locked_device(heap_table& table, int device_num, device_context context)
      : table_(&table), context_(context) {
    auto* const all = static_cast<process_state*>(
        table.shared_state("openmp", []() -> void* { return new process_state; }));
    if (all == nullptr) throw error("lanemalloc: the host is out of memory");
    lock_ = std::unique_lock(all->mutex);
    entry_ = &all->devices[device_num];
  }

  [[nodiscard]] std::optional<int>& meaning() const { return entry_->meaning; }
  void announce_change() const { table_->advance_epoch(); }

  [[nodiscard]] const heap& heap_for(int meaning) const {
    failure_text why{};
    heap*& found = entry_->heaps.at(static_cast<std::size_t>(meaning));
    if (meaning == LANEMALLOC_PER_DEVICE) {
      // CUDA or HIP code shares it, and the table knows if a reset has replaced it.
      found = table_->acquire(context_, why).owner;
    } else if (found == nullptr) {
      found = table_->add_heap(context_.device, meaning == LANEMALLOC_PER_PROCESS, why);
      // Device code has to know it, to free its blocks.
      if (found != nullptr) announce_change();
    }
    if (found == nullptr) throw error(why.data());
    return *found;
  }

  [[nodiscard]] lanemalloc_omp_binding binding(void* own) const {
    const auto handle = [&](int meaning) {
      if (meaning == LANEMALLOC_PER_DEVICE) return own;
      const heap* const made = entry_->heaps.at(static_cast<std::size_t>(meaning));
      return made == nullptr ? nullptr : made->ref().handle();
    };
    return {.for_new_blocks = handle(meaning().value_or(LANEMALLOC_PER_DEVICE)),
            .per_device = own,
            .per_region = handle(LANEMALLOC_PER_REGION),
            .per_process = handle(LANEMALLOC_PER_PROCESS)};
  }

  // OpenMP's streams are not ordered after the one that the reset is queued in.
  void empty(const heap& arena) const {
    arena.reset();
    if (!is_cuda_device(context_.device)) return;
    const primary_context inside(context_.device);
    const cuda::api& cu = cuda::open_library().functions;
    cuda::check(cu.stream_synchronize(nullptr), "cuStreamSynchronize");
  }

 private:
  heap_table* table_;
  device_context context_;
  process_state::device* entry_ = nullptr;
  std::unique_lock<std::mutex> lock_;
};

template <class Action>
decltype(auto) with_device(int device_num, Action action) {
  heap_table& table = join_process_or_throw();
  auto& binary = immortal<binary_state>();
  const std::scoped_lock lock(binary.mutex);
  const std::optional<device_context> device = binary.devices[device_num].identify(device_num);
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

void attach_device(heap_table& table, int device_num, told_device& told, void (*after_binding)()) {
  const std::optional<device_context> context = told.identify(device_num);
  if (!context) {
    told.last = {0, table.epoch()};
    return;
  }
  failure_text why{};
  const auto bind = [&](void* handle) {
    if (handle == nullptr) throw error(why.data());
    const lanemalloc_omp_binding heaps = locked_device(table, device_num, *context).binding(handle);
    lanemalloc_omp_bind(device_num, &heaps);
    if (after_binding != nullptr) after_binding();
    return true;
  };
  attach(table, *context, told.last, why, bind);
  told.has_reported = false;
}

}  // namespace

void attach_before_region(int device_num, void (*after_binding)()) noexcept {
  heap_table* const table = join_process();
  if (table == nullptr) return;
  if (device_num == unnamed_device) device_num = omp_get_default_device();

  auto& binary = immortal<binary_state>();
  const std::scoped_lock lock(binary.mutex);
  told_device* told = nullptr;
  try {
    told = &binary.devices[device_num];
    if (told->last.epoch != table->epoch()) {
      attach_device(*table, device_num, *told, after_binding);
    }
  } catch (const std::exception& failure) {
    if (told != nullptr && std::exchange(told->has_reported, true)) return;
    std::fprintf(stderr, "%s\nlanemalloc: so offloaded regions on device %d have no heap\n",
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
