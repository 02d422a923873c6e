// The linker's --wrap sends each of GCC's target regions here, `nowait` ones when they are queued.
#include <cstddef>

#include "openmp/attach.hpp"
#include "openmp/gcc_stack.hpp"

namespace openmp = lanemalloc::detail::openmp;

namespace {

int after_pause(int status) {
  openmp::detach_all();
  return status;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void __real_GOMP_target_ext(int device, void (*region)(void*), std::size_t count, void** addresses,
                            std::size_t* sizes, unsigned short* kinds, unsigned flags,
                            void** depend, void** arguments);

void __wrap_GOMP_target_ext(int device, void (*region)(void*), std::size_t count, void** addresses,
                            std::size_t* sizes, unsigned short* kinds, unsigned flags,
                            void** depend, void** arguments) {
  openmp::attach_before_region(device, openmp::make_room_on_stack);
  __real_GOMP_target_ext(device, region, count, addresses, sizes, kinds, flags, depend, arguments);
}

// OpenMP lets a runtime unload a device's code when it is paused, and the binding with it.
// The names that end in an underscore are Fortran's.
int __real_omp_pause_resource(int kind, int device);
int __real_omp_pause_resource_all(int kind);
int __real_omp_pause_resource_(const int* kind, const int* device);
int __real_omp_pause_resource_all_(const int* kind);

int __wrap_omp_pause_resource(int kind, int device) {
  return after_pause(__real_omp_pause_resource(kind, device));
}

int __wrap_omp_pause_resource_all(int kind) {
  return after_pause(__real_omp_pause_resource_all(kind));
}

int __wrap_omp_pause_resource_(const int* kind, const int* device) {
  return after_pause(__real_omp_pause_resource_(kind, device));
}

int __wrap_omp_pause_resource_all_(const int* kind) {
  return after_pause(__real_omp_pause_resource_all_(kind));
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
