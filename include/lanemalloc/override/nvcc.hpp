// Replaces malloc and new in device code. `lanemalloc flags` makes nvcc include this ahead of every
// source file, C and plain C++ among them, for which it is empty.
#pragma once

#if defined(__CUDACC__) && __cplusplus < 201703L
#error "lanemalloc: the drop-in needs -std=c++17 or later"
#elif defined(__CUDACC__)

// The program did not ask for these headers, so its warning flags should not apply to them.
#pragma GCC system_header

#include <lanemalloc/override/unit.hpp>

// nvcc makes host code in one pass and device code in others. What only the device passes see
// cannot change the host's malloc or new.
#ifdef __CUDA_ARCH__
#include <lanemalloc/override/c_functions.hpp>
#include <lanemalloc/override/operators.hpp>
#endif

#endif
