// What `lanemalloc run` tells the user about modules. Each message is printed once.
#pragma once

#include <string>

namespace lanemalloc::detail {

void note_relinked();
// The module uses CUDA's heap.
void note_left_behind(const std::string& module_name, const char* reason);
// The module may use CUDA's heap.
void note_unreadable(const std::string& module_name, const char* reason);
void note_unattached(const std::string& module_name, const char* reason);

}  // namespace lanemalloc::detail
