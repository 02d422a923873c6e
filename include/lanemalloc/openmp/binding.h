/* What a binary's device code knows of its heaps, and how the host tells it. Not for programs. */
#ifndef LANEMALLOC_OPENMP_BINDING_H
#define LANEMALLOC_OPENMP_BINDING_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* The handles of `heap_ref`, each null until there is such a heap. */
struct lanemalloc_omp_binding {
  void* for_new_blocks; /* one of the three below */
  void* per_device;
  void* per_region;
  void* per_process;
};

enum lanemalloc_omp_image {
  LANEMALLOC_OMP_NO_IMAGE,
  LANEMALLOC_OMP_CPU_IMAGE,
  LANEMALLOC_OMP_NVIDIA_IMAGE,
  LANEMALLOC_OMP_AMD_IMAGE,
  LANEMALLOC_OMP_OPENACC_IMAGE /* for an NVIDIA GPU */
};

/* handover.h or acc_handover.h defines these in each binary. One thread at a time may call them. */
/* Says what kind of code the binary has for the device, which it may load to find out. */
__attribute__((visibility("hidden"))) int lanemalloc_omp_image_on(int device_num);
__attribute__((visibility("hidden"))) void lanemalloc_omp_bind(
    int device_num, const struct lanemalloc_omp_binding* heaps);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
