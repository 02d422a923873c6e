// The calls that load and unload code.

#include <memory>
#include <tuple>
#include <type_traits>

#include "common/file.hpp"
#include "preload/attachments.hpp"
#include "preload/driver_room.hpp"
#include "preload/hooks.hpp"
#include "preload/jit_options.hpp"
#include "preload/notices.hpp"
#include "preload/relinker.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::detail {
namespace {

struct source {
  const void* image = nullptr;
  const char* path = nullptr;
  unsigned option_count = 0;
  CUjit_option* option_names = nullptr;
  void** option_values = nullptr;
};

std::optional<replacement> replacement_for(const source& from, bool is_library) {
  const std::optional<std::string> contents = read_file(from.path);
  return relink(
      {.image = contents ? contents->c_str() : from.image,
       .size = contents ? std::optional(contents->size()) : std::nullopt,
       .path = from.path,
       .options = compilation_options(from.option_count, from.option_names, from.option_values),
       .is_for_every_device = is_library});
}

// `load_image(bytes)` loads a replacement as the program asked, and `load_original()` is its call.
template <class Code, class LoadImage, class LoadOriginal>
CUresult load(Code* loaded, const source& from, LoadImage load_image,
              LoadOriginal load_original) noexcept {
  if (loaded == nullptr) return load_original();
  try {
    if (auto found = replacement_for(from, std::is_same_v<Code, CUlibrary>)) {
      auto linked = std::make_unique<replacement>(std::move(*found));
      const CUresult status = load_image(linked->image.data());
      if (status == CUDA_SUCCESS) {
        enlist(*loaded, std::move(linked));
        return status;
      }
      if (status == CUDA_ERROR_OUT_OF_MEMORY) return status;
      const std::string reason =
          std::string("relinked, it fails to load with ") + cuda::error_name(status);
      note_left_behind(linked->name, reason.c_str());
    }
  } catch (const std::exception&) {
    return CUDA_ERROR_OUT_OF_MEMORY;  // on the host: nothing else is thrown this far
  }
  return load_original();
}

template <class LoadOriginal>
CUresult load_plainly(CUmodule* loaded, const source& from, LoadOriginal load_original) noexcept {
  const auto load_image = [&](const void* bytes) {
    return LANEMALLOC_WITH_ROOM(cuModuleLoadData)(loaded, bytes);
  };
  return load(loaded, from, load_image, load_original);
}

}  // namespace
}  // namespace lanemalloc::detail

using lanemalloc::detail::load;
using lanemalloc::detail::load_plainly;
using lanemalloc::detail::withdraw;

extern "C" {

CUresult cuModuleLoad(CUmodule* loaded, const char* path) {
  return load_plainly(loaded, {.path = path},
                      [&] { return LANEMALLOC_WITH_ROOM(cuModuleLoad)(loaded, path); });
}

CUresult cuModuleLoadData(CUmodule* loaded, const void* image) {
  return load_plainly(loaded, {.image = image},
                      [&] { return LANEMALLOC_WITH_ROOM(cuModuleLoadData)(loaded, image); });
}

CUresult cuModuleLoadFatBinary(CUmodule* loaded, const void* image) {
  return load_plainly(loaded, {.image = image},
                      [&] { return LANEMALLOC_WITH_ROOM(cuModuleLoadFatBinary)(loaded, image); });
}

CUresult cuModuleLoadDataEx(CUmodule* loaded, const void* image, unsigned count,
                            CUjit_option* names, void** values) {
  const auto load_image = [&](const void* bytes) {
    return LANEMALLOC_WITH_ROOM(cuModuleLoadDataEx)(loaded, bytes, count, names, values);
  };
  return load(loaded, {image, nullptr, count, names, values}, load_image,
              [&] { return load_image(image); });
}

CUresult cuLibraryLoadData(CUlibrary* loaded, const void* image, CUjit_option* names, void** values,
                           unsigned count, CUlibraryOption* library_names, void** library_values,
                           unsigned library_count) {
  const auto load_image = [&](const void* bytes) {
    return LANEMALLOC_WITH_ROOM(cuLibraryLoadData)(loaded, bytes, names, values, count,
                                                   library_names, library_values, library_count);
  };
  return load(loaded, {image, nullptr, count, names, values}, load_image,
              [&] { return load_image(image); });
}

CUresult cuLibraryLoadFromFile(CUlibrary* loaded, const char* path, CUjit_option* names,
                               void** values, unsigned count, CUlibraryOption* library_names,
                               void** library_values, unsigned library_count) {
  const auto load_by = [&](auto call, auto from) {
    return call(loaded, from, names, values, count, library_names, library_values, library_count);
  };
  return load(
      loaded, {nullptr, path, count, names, values},
      [&](const void* bytes) { return load_by(LANEMALLOC_WITH_ROOM(cuLibraryLoadData), bytes); },
      [&] { return load_by(LANEMALLOC_WITH_ROOM(cuLibraryLoadFromFile), path); });
}

CUresult cuModuleUnload(CUmodule code) {
  withdraw(code);
  return LANEMALLOC_DRIVER(cuModuleUnload)(code);
}

CUresult cuLibraryUnload(CUlibrary code) {
  auto source = withdraw(code);
  const CUresult status = LANEMALLOC_DRIVER(cuLibraryUnload)(code);
  // If the library is still loaded, the driver may still read its image.
  if (status != CUDA_SUCCESS) std::ignore = source.release();
  return status;
}

}  // extern "C"
