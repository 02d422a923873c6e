// DLPack in both directions, and what the driver knows of an array's memory.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <lanemalloc/heap.hpp>
#include <optional>
#include <vector>

#include "module.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::python {
namespace {

// Keeps the producer's memory alive.
struct imported_array {
  nb::ndarray<nb::ro> array;
};

auto export_array(std::uintptr_t address, const std::vector<std::size_t>& shape, std::uint8_t code,
                  std::uint8_t bits, int device, nb::handle owner) {
  const bool is_on_host = device == host_device;
  return nb::ndarray<nb::array_api>(
      reinterpret_cast<void*>(address), shape.size(), shape.data(), owner, nullptr, {code, bits, 1},
      is_on_host ? nb::device::cpu::value : nb::device::cuda::value, is_on_host ? 0 : device);
}

std::optional<int> device_holding(CUdeviceptr address) {
  int device = 0;
  const CUresult status = LANEMALLOC_DRIVER(cuPointerGetAttribute)(
      &device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
  return status == CUDA_SUCCESS ? std::optional(device) : std::nullopt;
}

}  // namespace

void define_arrays(nb::module_& scope) {
  nb::class_<imported_array>(scope, "ImportedArray")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_prop_ro("address",
                   [](const imported_array& self) {
                     return reinterpret_cast<std::uintptr_t>(self.array.data());
                   })
      .def_prop_ro("shape",
                   [](const imported_array& self) {
                     return std::vector(self.array.shape_ptr(),
                                        self.array.shape_ptr() + self.array.ndim());
                   })
      .def_prop_ro("strides",
                   [](const imported_array& self) {
                     return std::vector(self.array.stride_ptr(),
                                        self.array.stride_ptr() + self.array.ndim());
                   })
      .def_prop_ro("code", [](const imported_array& self) { return self.array.dtype().code; })
      .def_prop_ro("bits", [](const imported_array& self) { return self.array.dtype().bits; });
  scope.def("export_array", export_array, nb::rv_policy::reference);
  scope.def("device_holding", device_holding, without_gil());
}

}  // namespace lanemalloc::python
