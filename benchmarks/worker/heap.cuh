// The allocator that this worker is built with, as the namespace `bench::heap`.
#pragma once

#if defined(BENCH_OTHER_HEAP)
#include "other_heap.cuh"
#elif defined(BENCH_FLOOR)
#include "floor_heap.cuh"
#else
#include "plain_heap.cuh"
#endif
