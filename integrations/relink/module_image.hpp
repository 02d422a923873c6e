// What a program hands the driver to load, and what can be linked in its place. Each function
// throws `unreadable_image` at bytes that it does not understand.
#pragma once

#include <string_view>
#include <vector>

#include "relink/handle_variable.hpp"
#include "relink/link_input.hpp"

namespace lanemalloc::detail {

struct module_image {
  // With -rdc=true, the fat binaries that `code` was linked from. A library may have thousands,
  // each on a page that has yet to be read from disk.
  [[nodiscard]] std::vector<std::string_view> objects() const;

  std::string_view code;              // a fat binary, a cubin or PTX
  const char* object_list = nullptr;  // of pointers, up to a null one
};

// The driver's calls take no size, so it comes from the image's headers. It is checked against what
// the process has mapped.
module_image image_at(const void* start);

// The same, for bytes of a known size that hold no pointer, such as a file's.
module_image image_in(std::string_view bytes);

// Whether the driver would take machine code that names nothing of any heap. It reads only the
// start of the code, so false means no more than that `heap_use` has to tell.
// The explicit API's code is idle too, unless `seeks_stamps`.
bool is_plainly_idle(const module_image& image, unsigned architecture, bool seeks_stamps = false);

// What the driver would take for that architecture: one cubin, one text of PTX, or the objects that
// it would link. Empty if nothing runs there.
std::vector<link_input> chosen_parts(const module_image& image, unsigned architecture);

// The same code as PTX, and as objects where there is no PTX. Empty if some part has neither.
std::vector<link_input> linkable_parts(const module_image& image, unsigned architecture);

// What some code asks of a heap.
struct heap_use {
  void add(const link_input& part);

  bool has_imports = false;  // it calls CUDA's heap
  bool has_inlined_allocator = false;
  std::vector<handle_variable> handles;  // it has a drop-in's allocator in it
};

}  // namespace lanemalloc::detail
