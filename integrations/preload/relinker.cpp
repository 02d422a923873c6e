#include "preload/relinker.hpp"

#include <lanemalloc/heap.hpp>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "common/bytes.hpp"
#include "common/disk_cache.hpp"
#include "common/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/cuda/primary_context.hpp"
#include "preload/module_image.hpp"
#include "preload/notices.hpp"
#include "preload/origin.hpp"
#include "relink/driver_call.hpp"
#include "relink/link.hpp"

namespace lanemalloc::detail {
namespace {

// The mutex is never held in a call of the driver.
struct knowledge {
  disk_cache disk{cache_directory(), "relink-" LANEMALLOC_VERSION};
  std::mutex mutex;
  // By binary and architecture, the images that do not use the heap. To learn that takes
  // decompressing them, and a program with cuBLAS has thousands.
  std::map<digest, std::set<digest>> idle_images;
  std::map<digest, std::string> linked_ahead;
};

knowledge& known() { return immortal<knowledge>(); }

bool allocates(const module_image& image, const std::optional<origin>& home,
               unsigned architecture) {
  if (!home) return image_allocates(image, architecture);
  const digest list = home->binary.with(architecture);
  {
    const std::scoped_lock lock(known().mutex);
    const auto [idle, is_new] = known().idle_images.try_emplace(list);
    if (is_new) idle->second = known().disk.members(list);
    if (idle->second.contains(home->place)) return false;
  }
  const bool verdict = image_allocates(image, architecture);
  if (!verdict) {
    const std::scoped_lock lock(known().mutex);
    if (known().idle_images[list].insert(home->place).second) {
      known().disk.add_member(list, home->place);
    }
  }
  return verdict;
}

// The allocator's own text is part of the key, so no change to it can meet old machine code.
digest key_of(const module_image& image, unsigned architecture) {
  int driver_version = 0;
  LANEMALLOC_CHECKED(cuDriverGetVersion, &driver_version);
  digest key = digest().with(allocator_for(architecture)).with(architecture).with(driver_version);
  key = key.with(image.code);
  for (const std::string_view object : image.objects) key = key.with(object);
  return key;
}

std::optional<std::string> find_linked(const digest& key) {
  {
    const std::scoped_lock lock(known().mutex);
    const auto found = known().linked_ahead.find(key);
    if (found != known().linked_ahead.end()) return found->second;
  }
  return known().disk.find(key);
}

std::string link_and_keep(const digest& key, std::span<const link_input> inputs,
                          unsigned architecture) {
  const relaxed_capture relaxed;
  // The linker needs a context, and a library can be loaded before there is one.
  std::optional<primary_context> visit;
  if (!current_cuda_context()) visit.emplace(0);
  std::string linked = link_with_allocator(inputs, architecture);
  known().disk.store(key, linked);
  return linked;
}

// Of the current device, or of the first.
unsigned present_architecture() {
  return cuda::architecture_of(current_cuda_context().value_or(device_context{}).device);
}

void require_everywhere(unsigned architecture) {
  int count = 0;
  LANEMALLOC_CHECKED(cuDeviceGetCount, &count);
  for (int device = 0; device < count; ++device) {
    if (std::cmp_equal(cuda::architecture_of(device), architecture)) continue;
    throw error("the GPUs are of several architectures; choose one with CUDA_VISIBLE_DEVICES");
  }
}

std::string link_image(const module_image& image, const load_request& request,
                       unsigned architecture) {
  if (request.is_for_every_device) require_everywhere(architecture);
  const digest plain_key = key_of(image, architecture);
  digest key = plain_key;
  for (const jit_option& option : request.options) key = key.with(bytes_of(option));
  if (auto linked = find_linked(key)) return std::move(*linked);

  std::vector<link_input> parts = linkable_parts(image, architecture);
  if (parts.empty()) {
    if (auto linked = find_linked(plain_key)) return std::move(*linked);
    const std::string name = "compute_" + std::to_string(architecture);
    throw error("it holds no PTX for this GPU; build it with nvcc -gencode arch=" + name +
                ",code=" + name + ", or with NVRTC's -arch=" + name);
  }
  for (link_input& part : parts) {
    part.options.insert(part.options.end(), request.options.begin(), request.options.end());
  }
  return link_and_keep(key, parts, architecture);
}

std::string name_of(const load_request& request, const std::optional<origin>& home) {
  if (request.path != nullptr) return std::string("the module ") + request.path;
  return home ? "a module in " + home->path : "a module that the program loaded from memory";
}

}  // namespace

std::optional<replacement> relink(const load_request& request) {
  int count = 0;
  // The driver has its own answer to a call that is out of place.
  if (request.image == nullptr || LANEMALLOC_DRIVER(cuDeviceGetCount)(&count) != CUDA_SUCCESS ||
      count == 0 || (!request.is_for_every_device && !current_cuda_context())) {
    return std::nullopt;
  }
  std::optional<origin> home;
  try {
    const auto* start = static_cast<const char*>(request.image);
    const module_image image = request.size ? image_in({start, *request.size}) : image_at(start);
    home = origin_of(image.code);
    const unsigned architecture = present_architecture();
    if (!allocates(image, home, architecture)) return std::nullopt;
    return replacement{.image = link_image(image, request, architecture),
                       .name = name_of(request, home)};
  } catch (const unreadable_image& failure) {
    if (!home) home = origin_of({static_cast<const char*>(request.image), 1});
    note_unreadable(name_of(request, home), failure.what());
  } catch (const error& failure) {
    note_left_behind(name_of(request, home), failure.what());
  }
  return std::nullopt;
}

void relink_ahead(std::span<const link_input> inputs, std::string_view output) {
  try {
    const module_image image = image_in(output);
    const unsigned architecture = present_architecture();
    if (!image_allocates(image, architecture)) return;
    const digest key = key_of(image, architecture);
    if (find_linked(key)) return;
    std::string linked = link_and_keep(key, inputs, architecture);
    const std::scoped_lock lock(known().mutex);
    known().linked_ahead.emplace(key, std::move(linked));
  } catch (const std::exception& failure) {
    note_left_behind("a module that the program linked", failure.what());
  }
}

}  // namespace lanemalloc::detail
