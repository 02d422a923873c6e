#include "module.hpp"

#include <exception>
#include <lanemalloc/heap.hpp>

#include "common/error_text.hpp"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_native, scope) {
  namespace python = lanemalloc::python;
  namespace nb = nanobind;

  // Objects that a program leaves to the end of the process are no fault of the module's.
  nb::set_leak_warnings(false);
  const nb::object error = nb::steal(PyErr_NewExceptionWithDoc(
      "lanemalloc.Error", "A call of lanemalloc's failed.", PyExc_RuntimeError, nullptr));
  scope.attr("Error") = error;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const lanemalloc::error& failure) {
          PyErr_SetString(static_cast<PyObject*>(type),
                          lanemalloc::detail::without_prefix(failure.what()));
        }
      },
      error.inc_ref().ptr());

  scope.attr("VERSION") = LANEMALLOC_VERSION;
  python::define_arrays(scope);
  python::define_heaps(scope);
  python::define_process(scope);
}
