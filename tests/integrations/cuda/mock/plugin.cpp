// A shared library with one translation unit's slot. exports.map hides all but these functions.
#include <lanemalloc/override/slot.hpp>

#include "integrations/cuda/mock/runtime.hpp"

namespace {
char variable;
lanemalloc::detail::slot slot(&variable, LANEMALLOC_ABI_VERSION);
}  // namespace

extern "C" const void* plugin_kernel() { return &variable; }
extern "C" void* plugin_launch(const void* kernel) { return mock_runtime::launch(kernel); }
