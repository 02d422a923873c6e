// The calls that load and unload code.

#include <cerrno>
#include <tuple>
#include <type_traits>

#include "common/file.hpp"
#include "common/loaded_library.hpp"
#include "cuda/attachments.hpp"
#include "cuda/callers.hpp"
#include "cuda/hook.hpp"
#include "cuda/notices.hpp"
#include "cuda/stand_aside.hpp"
#include "relink/driver_call.hpp"
#include "relink/jit_options.hpp"
#include "relink/relinker.hpp"

namespace lanemalloc::detail {
namespace {

struct source {
  const void* image = nullptr;
  const char* path = nullptr;
  unsigned option_count = 0;
  CUjit_option* option_names = nullptr;
  void** option_values = nullptr;
};

std::string name_of(const source& from) {
  if (from.path != nullptr) return std::string("the module ") + from.path;
  const char* home = place_of(from.image).path;
  if (home != nullptr && *home == '\0') home = program_invocation_name;
  return home != nullptr ? std::string("a module in ") + home
                         : "a module that the program loaded from memory";
}

// `load_image(bytes)` loads a replacement as the program asked, and `load_original()` is its call.
template <class Code, class LoadImage, class LoadOriginal>
CUresult load(Code* loaded, const source& from, LoadImage load_image,
              LoadOriginal load_original) noexcept try {
  if (loaded == nullptr || !relinks_every_load.load(std::memory_order_relaxed)) {
    return making_room(load_original);
  }
  const std::optional<std::string> contents = read_file(from.path);
  load_outcome outcome;
  std::string unread;
  try {
    outcome = load_relinked(
        {.image = contents ? contents->c_str() : from.image,
         .size = contents ? std::optional(contents->size()) : std::nullopt,
         .options = compilation_options(from.option_count, from.option_names, from.option_values),
         .is_for_every_device = std::is_same_v<Code, CUlibrary>,
         .stamp = wants_callers() ? stamp_and_remember : nullptr,
         .leaves_alone = may_stand_aside() ? stands_aside_for : nullptr},
        [&](const void* bytes) { return making_room(load_image, bytes); });
  } catch (const std::runtime_error& failure) {
    unread = failure.what();
  }
  const CUresult status = outcome.status ? *outcome.status : making_room(load_original);
  // What the driver refuses too is the program's to report.
  if (status != CUDA_SUCCESS) return status;
  if (!unread.empty()) note_unreadable(name_of(from), unread.c_str());
  if (!outcome.failure.empty()) note_left_behind(name_of(from), outcome.failure.c_str());
  if (outcome.failure.empty() && !outcome.failure_to_stamp.empty()) {
    note_unstamped(name_of(from), outcome.failure_to_stamp.c_str());
  }
  const bool needs_heap = !outcome.handles.empty();
  if (!needs_heap && !outcome.image) return status;
  enlist(*loaded, name_of(from), std::move(outcome));
  // A module can be launched by calls that have no hook.
  if (std::is_same_v<Code, CUmodule> && needs_heap) attach_before_launch(nullptr);
  return status;
} catch (const std::exception&) {
  return CUDA_ERROR_OUT_OF_MEMORY;  // on the host: nothing else is thrown this far
}

template <class LoadOriginal>
CUresult load_plainly(CUmodule* loaded, const source& from, LoadOriginal load_original) {
  return load(
      loaded, from,
      [&](const void* bytes) { return LANEMALLOC_DRIVER(cuModuleLoadData)(loaded, bytes); },
      load_original);
}

constexpr auto loading_module_file = [](auto original, CUmodule* loaded, const char* path) {
  return load_plainly(loaded, {.path = path}, [&] { return original(loaded, path); });
};

constexpr auto loading_module = [](auto original, CUmodule* loaded, const void* image) {
  return load_plainly(loaded, {.image = image}, [&] { return original(loaded, image); });
};

constexpr auto loading_module_with = [](auto original, CUmodule* loaded, const void* image,
                                        unsigned count, CUjit_option* names, void** values) {
  const auto load_image = [&](const void* bytes) {
    return original(loaded, bytes, count, names, values);
  };
  return load(loaded, {image, nullptr, count, names, values}, load_image,
              [&] { return load_image(image); });
};

constexpr auto loading_library = [](auto original, CUlibrary* loaded, const void* image,
                                    CUjit_option* names, void** values, unsigned count,
                                    auto... rest) {
  const auto load_image = [&](const void* bytes) {
    return original(loaded, bytes, names, values, count, rest...);
  };
  return load(loaded, {image, nullptr, count, names, values}, load_image,
              [&] { return load_image(image); });
};

constexpr auto loading_library_file = [](auto original, CUlibrary* loaded, const char* path,
                                         CUjit_option* names, void** values, unsigned count,
                                         auto... rest) {
  const auto load_image = [&](const void* bytes) {
    return LANEMALLOC_DRIVER(cuLibraryLoadData)(loaded, bytes, names, values, count, rest...);
  };
  return load(loaded, {nullptr, path, count, names, values}, load_image,
              [&] { return original(loaded, path, names, values, count, rest...); });
};

constexpr auto unloading = [](auto original, auto code) {
  auto image = withdraw(code);
  const CUresult status = original(code);
  // If the code is still loaded, the driver may still read its image.
  if (status != CUDA_SUCCESS) std::ignore = image.release();
  return status;
};

}  // namespace

std::vector<hook> load_hooks() {
  return {
      LANEMALLOC_HOOK(cuModuleLoad, loading_module_file),
      LANEMALLOC_HOOK(cuModuleLoadData, loading_module),
      LANEMALLOC_HOOK(cuModuleLoadFatBinary, loading_module),
      LANEMALLOC_HOOK(cuModuleLoadDataEx, loading_module_with),
      LANEMALLOC_HOOK(cuLibraryLoadData, loading_library),
      LANEMALLOC_HOOK(cuLibraryLoadFromFile, loading_library_file),
      LANEMALLOC_HOOK(cuModuleUnload, unloading),
      LANEMALLOC_HOOK(cuLibraryUnload, unloading),
  };
}

}  // namespace lanemalloc::detail
