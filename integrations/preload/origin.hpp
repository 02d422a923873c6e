// Which binary of the process an image is part of.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/digest.hpp"

namespace lanemalloc::detail {

struct origin {
  std::string path;
  digest binary;  // changes when the file does
  digest place;   // of the image in it
};

// Nothing unless the bytes lie in a read-only part of a binary, and so are those of its file.
std::optional<origin> origin_of(std::string_view bytes);

}  // namespace lanemalloc::detail
