// The std::nothrow forms of new and delete, which CUDA lacks, for nvcc's device passes.
#pragma once

#pragma GCC system_header

#include <lanemalloc/base/forward_call.hpp>
#include <new>

// In order: inline operators; a host function and a host variable redeclared for the device.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 2620, 20040, 20042

// Device code may not name the host's `std::nothrow`. Only its address is ever taken. Declared so,
// it takes no storage and is not registered with the runtime, as a __device__ variable would be by
// every unit under the one host address.
namespace std {
extern __shared__ __device_builtin__ const nothrow_t nothrow;
}

// nvcc lets the program define one of these again if it is a gnu_inline friend of a template.
#define LANEMALLOC_OPERATOR friend __host__ __device__ inline __attribute__((gnu_inline))

template <class>
struct lanemalloc_nothrow_operators {
  using tag = const std::nothrow_t&;

  LANEMALLOC_OPERATOR void* operator new(std::size_t bytes, tag) noexcept {
    LANEMALLOC_FORWARD(::operator new(bytes));
  }
  LANEMALLOC_OPERATOR void* operator new[](std::size_t bytes, tag) noexcept {
    LANEMALLOC_FORWARD(::operator new[](bytes));
  }
  LANEMALLOC_OPERATOR void operator delete(void* block, tag) noexcept { ::operator delete(block); }
  LANEMALLOC_OPERATOR void operator delete[](void* block, tag) noexcept {
    ::operator delete[](block);
  }

#ifdef __cpp_aligned_new
  LANEMALLOC_OPERATOR void* operator new(std::size_t bytes, std::align_val_t to, tag) noexcept {
    LANEMALLOC_FORWARD(::operator new(bytes, to));
  }
  LANEMALLOC_OPERATOR void* operator new[](std::size_t bytes, std::align_val_t to, tag) noexcept {
    LANEMALLOC_FORWARD(::operator new[](bytes, to));
  }
  LANEMALLOC_OPERATOR void operator delete(void* block, std::align_val_t to, tag) noexcept {
    ::operator delete(block, to);
  }
  LANEMALLOC_OPERATOR void operator delete[](void* block, std::align_val_t to, tag) noexcept {
    ::operator delete[](block, to);
  }
#endif
};
static_assert(sizeof(lanemalloc_nothrow_operators<void>) != 0, "this defines the friends");

#undef LANEMALLOC_OPERATOR
#pragma nv_diagnostic pop
