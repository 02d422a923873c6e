// Gives each OpenMP device its heaps, and hands them to this binary's device code.
#pragma once

#include <lanemalloc/openmp.h>

#include <lanemalloc/heap.hpp>

namespace lanemalloc::detail::openmp {

// What both compilers pass for a region that names no device.
constexpr int unnamed_device = -1;

// Does nothing for a region that will run as the host's own code. If it fails, it says why once,
// the region goes ahead, and has only the memory that constructors have.
// `after_binding` is called whenever the device's code has been given its heaps.
void attach_before_region(int device_num, void (*after_binding)() = nullptr) noexcept;
// For when the runtime may have unloaded the device code of every binary.
void detach_all() noexcept;

// These throw `lanemalloc::error`.
const heap& heap_for(int device_num, lanemalloc_meaning meaning);
void begin_meaning(int device_num, lanemalloc_meaning meaning);
void end_meaning(int device_num);

}  // namespace lanemalloc::detail::openmp
