// Each form of `new`, with a test for null. A compiler that deletes a test deletes its number too.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#include <new>

struct alignas(256) wide {
  int value = 1;
};

template <class T>
__device__ void keep(T* made, void** kept, volatile int* failed, int number) {
  *kept = made;
  if (made == nullptr) *failed = number;
}

__global__ void every_new(void** kept, volatile int* failed, unsigned count) {
  keep(new int(1), kept, failed, 770'001);
  keep(new float[count], kept + 1, failed, 770'002);
#if defined(__NVCC__) || defined(LANEMALLOC_TEST_WITH_CLANG)
  keep(new wide, kept + 2, failed, 770'003);
  keep(new (std::nothrow) int(1), kept + 3, failed, 770'004);
#endif
}
