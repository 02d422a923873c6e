#pragma once

#include <filesystem>

namespace lanemalloc::detail {

namespace fs = std::filesystem;

}  // namespace lanemalloc::detail
