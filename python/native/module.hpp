// The parts of lanemalloc._native. python/lanemalloc/_native.pyi describes what they define.
//
// Whatever may wait for a kernel, or for one of the library's locks, runs without the GIL: a pool's
// callback takes it while it holds one of those.
#pragma once

#include <nanobind/nanobind.h>

#include <lanemalloc/heap.hpp>
#include <string>

namespace lanemalloc::python {

namespace nb = nanobind;

using without_gil = nb::call_guard<nb::gil_scoped_release>;

void define_arrays(nb::module_& scope);
void define_heaps(nb::module_& scope);
void define_process(nb::module_& scope);

// Hooks the driver, so that heaps and pools give way to each other and failures are heard of in
// time. It relinks nothing.
void share_the_card();

// Queues what kernels have posted, so that the warning comes before their results are looked at.
void report_now() noexcept;

// heap::malloc, whose failure is no warning. Its message goes to `why`, unless that has one.
void* try_malloc(const heap& from, std::size_t bytes, std::string& why);

}  // namespace lanemalloc::python
