// For libFuzzer: see ./fuzz. Any bytes must be read or refused, and nothing else.
#include <cstdint>
#include <cstdlib>

#include "common/bytes.hpp"
#include "preload/module_image.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace detail = lanemalloc::detail;
  for (const unsigned architecture : {52, 90, 103}) {
    try {
      const detail::module_image image =
          detail::image_in({reinterpret_cast<const char*>(data), size});
      if (image.code.size() > size) std::abort();
      detail::image_allocates(image, architecture);
      detail::linkable_parts(image, architecture);
    } catch (const detail::unreadable_image&) {
      continue;
    }
  }
  return 0;
}
