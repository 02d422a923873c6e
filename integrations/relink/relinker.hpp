// From what a program is about to load to what is loaded in its place.
#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relink/cubin.hpp"
#include "relink/handle_variable.hpp"
#include "relink/link_input.hpp"

namespace lanemalloc::detail {

struct load_request {
  const void* image;
  std::optional<std::size_t> size;  // known if the image was read from a file
  std::vector<jit_option> options;
  bool is_for_every_device;  // a library is; a module is for the current context
  // If set, the allocator finds its callers, and this makes of each cubin what is loaded. Code that
  // has the allocator compiled in is then relinked too.
  std::string (*stamp)(const cubin& code) = nullptr;
  // If set, it may say of the finished code that it is to stay on CUDA's heap.
  bool (*leaves_alone)(const cubin& code) = nullptr;
};

struct load_outcome {
  // Set if the code was relinked and loaded, or if the device had no memory for that. Otherwise
  // nothing was loaded.
  std::optional<CUresult> status;
  // What was loaded. The driver may read it for as long as it is.
  std::unique_ptr<const std::string> image;
  // Of what was loaded, or else of the original.
  std::vector<handle_variable> handles;
  bool is_stamped = false;
  // Why code that calls CUDA's heap was not relinked.
  std::string failure;
  // Why it was not stamped, if that was asked for.
  std::string failure_to_stamp = {};
};

// If the code calls CUDA's heap, this binds it to the allocator and has `load` load the result. If
// either step fails, it does the same from the code's PTX. Throws `unreadable_image` if it cannot
// tell whether the code allocates.
load_outcome load_relinked(const load_request& request,
                           const std::function<CUresult(const void* image)>& load);

}  // namespace lanemalloc::detail
