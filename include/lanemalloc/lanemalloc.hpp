// Heaps and their refs. Device-only compilers, such as NVRTC, include heap_ref.hpp instead.
#pragma once

#include <lanemalloc/heap.hpp>
#include <lanemalloc/heap_ref.hpp>
#include <lanemalloc/process_heap.hpp>
#include <lanemalloc/scoped_heap.hpp>
