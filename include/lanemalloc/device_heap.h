/* The heap behind device `malloc` on NVIDIA GPUs, and the pools that share its card. For C and C++.
 */
#ifndef LANEMALLOC_DEVICE_HEAP_H
#define LANEMALLOC_DEVICE_HEAP_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <lanemalloc/lanemalloc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* lanemalloc::device_heap, for a CUDA ordinal or LANEMALLOC_DEFAULT_DEVICE. The handle lasts until
 * the device is reset, and destroying it does nothing. Returns NULL on failure. */
lanemalloc_heap* lanemalloc_device_heap(int device);

/* Gives back to CUDA what a pool holds idle on `device`. It must not throw. */
typedef void lanemalloc_pool_release(int device, void* context);

/* Has `release` called before a kernel that may allocate is launched, if the heap may need the
 * pool's memory. It runs on the launching thread, once the current context is idle, so it may call
 * cudaFree. Both return 0, or -1 on failure. Removing a pool waits for a call that is under way. */
int lanemalloc_add_pool(lanemalloc_pool_release* release, void* context);
int lanemalloc_remove_pool(lanemalloc_pool_release* release, void* context);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
