/* handover.h for OpenACC. GCC cannot link a binary that offloads with both kinds of directive. */
#include <lanemalloc/openmp/binding.h>
#include <openacc.h>

/* Protected, for the reasons in handover.h. */
__attribute__((visibility("protected"))) struct lanemalloc_omp_binding lanemalloc_omp_bound;
#pragma acc declare create(lanemalloc_omp_bound)

/* It must start no device: acc_init ends the program if its device is already active. */
int lanemalloc_omp_image_on(int device_num) {
  return device_num < acc_get_num_devices(acc_device_nvidia) ? LANEMALLOC_OMP_OPENACC_IMAGE
                                                             : LANEMALLOC_OMP_NO_IMAGE;
}

/* Called only ahead of a region, so `device_num` is the calling thread's current device. */
void lanemalloc_omp_bind(int device_num, const struct lanemalloc_omp_binding* heaps) {
  (void)device_num;
  lanemalloc_omp_bound = *heaps;
  acc_update_device(&lanemalloc_omp_bound, sizeof lanemalloc_omp_bound);
}
