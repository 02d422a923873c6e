// The source of the samples with line tables: see ./make. It names its own lines and files, so that
// they hold no path of the machine that made them.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
#line 10 "/library/make.cuh"
__device__ __forceinline__ void* make(int count) { return malloc(count * 4); }
#line 20 "/library/make.cuh"
__device__ __forceinline__ void* make_more(int count) { return make(count + 1); }

#ifdef OTHER_UNIT
#line 30 "/program/other.cu"
extern "C" __device__ void* dropped(int count) { return make_more(count * count); }
#line 40 "/program/other.cu"
extern "C" __global__ void other(void** block, int count) { *block = make(count); }
#else
#line 49 "/program/main.cu"
extern "C" __device__ __noinline__ void apart(void** blocks, int count) {
#line 50 "/program/main.cu"
  void* const first = make_more(count);
#line 60 "/program/main.cu"
  blocks[0] = make(count * 3);
  blocks[1] = first;
}

extern "C" __global__ void kernel(void** blocks, int count) {
#line 70 "/program/main.cu"
  blocks[2] = new int[8];
#line 80 "/program/main.cu"
  blocks[3] = make_more(count);
  apart(blocks, count);
}
#endif
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
