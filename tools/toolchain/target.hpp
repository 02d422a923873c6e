// The architectures that `--arch` names.
#pragma once

#include <string>
#include <string_view>

#include "toolchain/toolchain.hpp"

namespace lanemalloc::detail::tools {

enum class target_kind : unsigned char { host, nvidia, amd };

// Whether it has the form of an AMD GPU's name, from gfx900 on. Only clang knows which exist.
bool is_amd_architecture(std::string_view name);

// These two throw unless it is "host" or a GPU's name.
target_kind kind_of(const std::string& architecture);
// clang's options for freestanding code.
words target_options(const std::string& architecture);

// That of this machine's GPU. Throws if there is none.
std::string own_architecture();

}  // namespace lanemalloc::detail::tools
