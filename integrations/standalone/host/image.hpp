// The file that `lanemalloc cc` writes and `lanemalloc exec` reads.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "driver/launcher.hpp"

namespace lanemalloc::detail::standalone {

// `words` are the sources and options that it was built from.
void write_image(const std::filesystem::path& path, const program_code& code,
                 std::span<const std::string> words);
// Throws unless the file is a whole image that this version can run.
program_code read_image(const std::filesystem::path& path);

}  // namespace lanemalloc::detail::standalone
