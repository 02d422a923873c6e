#include "relink/relinker.hpp"

#include <algorithm>
#include <lanemalloc/heap.hpp>

#include "common/bytes.hpp"
#include "common/disk_cache.hpp"
#include "common/error_text.hpp"
#include "common/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/cuda/primary_context.hpp"
#include "relink/allocator_code.hpp"
#include "relink/bind.hpp"
#include "relink/compile.hpp"
#include "relink/driver_call.hpp"
#include "relink/fat_binary.hpp"
#include "relink/link.hpp"
#include "relink/module_image.hpp"

namespace lanemalloc::detail {
namespace {

// One architecture that the code is loaded for.
struct target {
  int device;
  unsigned architecture;
  std::vector<link_input> parts;  // that the driver would choose
  heap_use use;
};

int driver_version() {
  int version = 0;
  LANEMALLOC_CHECKED(cuDriverGetVersion, &version);
  return version;
}

// None if the call is out of place, to which the driver has its own answer.
std::vector<target> targets_of(const load_request& request) {
  std::vector<target> targets;
  const auto add = [&](int device) {
    const auto architecture = static_cast<unsigned>(cuda::architecture_of(device));
    if (std::ranges::find(targets, architecture, &target::architecture) != targets.end()) return;
    targets.push_back({.device = device, .architecture = architecture, .parts = {}, .use = {}});
  };
  if (const auto current = current_cuda_context()) add(current->device);
  int count = 0;
  if (request.is_for_every_device) LANEMALLOC_DRIVER(cuDeviceGetCount)(&count);
  for (int device = 0; device < count; ++device) add(device);
  return targets;
}

std::vector<link_input> with_options(std::vector<link_input> parts, const load_request& request) {
  for (link_input& part : parts) {
    part.options.insert(part.options.end(), request.options.begin(), request.options.end());
  }
  return parts;
}

// The driver keeps what it compiles on disk, so the same is done for what is compiled in its place.
template <class Make>
std::string cached(std::span<const link_input> parts, std::string_view allocator,
                   const target& device, Make make) {
  struct compiled_code {
    disk_cache disk{cache_directory(), "compiled"};
  };
  digest key = digest().with(allocator).with(device.architecture).with(driver_version());
  for (const link_input& part : parts) {
    key = key.with(part.bytes).with(part.ptxas_options);
    for (const jit_option& option : part.options) key = key.with(bytes_of(option));
  }
  disk_cache& disk = immortal<compiled_code>().disk;
  if (auto found = disk.find(key)) return std::move(*found);
  std::string made = make();
  disk.store(key, made);
  return made;
}

// The driver's linker needs a context, and a library can be loaded before there is one.
template <class Link>
std::string on_device(const target& device, Link link) {
  const relaxed_capture relaxed;
  const auto current = current_cuda_context();
  std::optional<primary_context> visit;
  if (!current || current->device != device.device) visit.emplace(device.device);
  return link();
}

// The machine code that would have run on CUDA's heap.
std::string finished_code(const target& device) {
  const link_input& first = device.parts[0];
  const bool is_one = device.parts.size() == 1;
  if (is_one && first.type == link_input::cubin && !cubin(first.bytes).is_relocatable()) {
    return first.bytes;
  }
  return cached(device.parts, "", device, [&] {
    if (is_one && first.type == link_input::ptx) {
      std::string compiled = compile_ptx(first, device.architecture);
      if (!cubin(compiled).is_relocatable()) return compiled;
    }
    return on_device(device, [&] { return link_objects(device.parts); });
  });
}

std::string bind_for(const target& device, bool finds_callers) {
  // Machine code runs on any driver of its toolkit's major version, or of a later one.
  if (driver_version() / 1000 < CUDA_VERSION / 1000) {
    throw error("the driver is older than the toolkit that built lanemalloc");
  }
  std::string finished = finished_code(device);
  const cubin program(finished);
  if (!std::ranges::any_of(program.symbols(), &symbol::is_heap_import)) return finished;
  const std::string allocator_bytes = allocator_cubin(program.architecture(), finds_callers);
  const cubin allocator(allocator_bytes);
  std::string bound = bind_allocator(program, allocator);
  audit_binding(program, cubin(bound), stack_bytes_of(allocator));
  return bound;
}

std::string from_ptx(const load_request& request, const module_image& image, const target& device) {
  if (!device.use.has_imports) return finished_code(device);
  const std::vector<link_input> parts =
      with_options(linkable_parts(image, device.architecture), request);
  if (parts.empty()) {
    const std::string name = "compute_" + std::to_string(device.architecture);
    throw error("it holds no PTX for this GPU; add -gencode arch=" + name + ",code=" + name);
  }
  const std::string allocator = allocator_ptx(device.architecture);
  return cached(parts, allocator, device, [&] {
    return on_device(device, [&] { return link_with_allocator(parts, allocator, request.image); });
  });
}

// Joins the code for each target into one image, and loads that.
load_outcome load_all(std::vector<std::string> cubins,
                      const std::function<CUresult(const void*)>& load) {
  std::ranges::sort(cubins);
  cubins.erase(std::ranges::unique(cubins).begin(), cubins.end());
  heap_use use;
  for (const std::string& each : cubins) use.add({.type = link_input::cubin, .bytes = each});
  if (use.has_imports) throw error("it still imports CUDA's heap");

  auto image = std::make_unique<const std::string>(cubins.size() == 1 ? std::move(cubins[0])
                                                                      : make_fat_binary(cubins));
  const CUresult status = load(image->data());
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_OUT_OF_MEMORY) {
    throw error(std::string("it fails to load with ") + cuda::error_name(status));
  }
  return {.status = status, .image = std::move(image), .handles = use.handles, .failure = {}};
}

load_outcome load_first_that_works(const load_request& request, const module_image& image,
                                   const std::vector<target>& targets, bool has_imports,
                                   const std::function<CUresult(const void*)>& load,
                                   load_outcome original) {
  // Nothing if it fails, and then it adds to `why`.
  const auto attempt = [&](auto code_for, std::string& why) -> std::optional<load_outcome> {
    try {
      std::vector<std::string> cubins;
      cubins.reserve(targets.size());
      for (const target& each : targets) cubins.push_back(code_for(each));
      return load_all(std::move(cubins), load);
    } catch (const std::runtime_error& failure) {
      why.append(why.empty() ? "" : "; and as a fallback, ").append(without_prefix(failure.what()));
    }
    return std::nullopt;
  };
  const auto stamped = [&](const target& each) {
    return request.stamp(cubin(bind_for(each, true)));
  };
  const auto bound = [](const target& each) { return bind_for(each, false); };
  const auto compiled = [&](const target& each) { return from_ptx(request, image, each); };
  std::optional<load_outcome> loaded;
  if (request.stamp != nullptr) loaded = attempt(stamped, original.failure_to_stamp);
  if (loaded) loaded->is_stamped = true;
  if (!loaded && has_imports) loaded = attempt(bound, original.failure);
  if (!loaded && has_imports) loaded = attempt(compiled, original.failure);
  if (!loaded) return original;
  loaded->failure_to_stamp = std::move(original.failure_to_stamp);
  return std::move(*loaded);
}

}  // namespace

load_outcome load_relinked(const load_request& request,
                           const std::function<CUresult(const void* image)>& load) {
  load_outcome original;
  std::vector<target> targets = targets_of(request);
  if (request.image == nullptr || targets.empty()) return original;
  const auto* start = static_cast<const char*>(request.image);
  const module_image image = request.size ? image_in({start, *request.size}) : image_at(start);

  // Most code is so, and a library's can be tens of megabytes.
  const auto is_idle = [&](const target& each) {
    return is_plainly_idle(image, each.architecture, request.stamp != nullptr);
  };
  if (std::ranges::all_of(targets, is_idle)) return original;

  bool has_imports = false;
  bool has_blank_stamps = false;
  for (target& each : targets) {
    each.parts = with_options(chosen_parts(image, each.architecture), request);
    for (const link_input& part : each.parts) each.use.add(part);
    has_imports = has_imports || each.use.has_imports;
    has_blank_stamps = has_blank_stamps || each.use.has_inlined_allocator;
    original.handles.insert(original.handles.end(), each.use.handles.begin(),
                            each.use.handles.end());
  }
  if (!has_imports && (!has_blank_stamps || request.stamp == nullptr)) return original;
  std::erase_if(targets, [](const target& each) { return each.parts.empty(); });
  if (request.leaves_alone != nullptr && std::ranges::all_of(targets, [&](const target& each) {
        return request.leaves_alone(cubin(finished_code(each)));
      })) {
    return original;
  }

  return load_first_that_works(request, image, targets, has_imports, load, std::move(original));
}

}  // namespace lanemalloc::detail
