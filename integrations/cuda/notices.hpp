// What the hooks tell the user about modules and launches. Each message is printed once.
#pragma once

#include <set>
#include <string>

namespace lanemalloc::detail {

// The module uses CUDA's heap.
void note_left_behind(const std::string& module_name, const char* reason);
// The module may use CUDA's heap.
void note_unreadable(const std::string& module_name, const char* reason);
void note_unattached(const std::string& module_name, const char* reason);
// The first names no module. The second takes the mangled names of one's kernels.
void note_late_start();
void note_late_module(std::set<std::string> kernels);
void note_unstamped(const std::string& module_name, const char* reason);
// `has_other_code` if some has been left on CUDA's heap.
void note_unsanitized(bool has_other_code);
void note_short_stack(const char* reason);
void note_too_many_registers(const char* kernel, int registers, unsigned threads) noexcept;

}  // namespace lanemalloc::detail
