// The whole explicit API. Device-only compilers, such as NVRTC, include heap_ref.hpp instead.
#pragma once

#include <lanemalloc/heap.hpp>
#include <lanemalloc/heap_ref.hpp>
