// Compiled to PTX with no knowledge of lanemalloc.

#ifdef WITH_WHOLE_FAMILY
extern "C" __device__ void* calloc(size_t count, size_t bytes) noexcept;
extern "C" __device__ void* realloc(void* block, size_t bytes) noexcept;
#define NEW_BLOCK static_cast<unsigned*>(realloc(calloc(2, 4), 400))
#else
#define NEW_BLOCK new unsigned[100]
#endif

extern "C" __global__ void take(unsigned** blocks) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  blocks[thread] = NEW_BLOCK;
  if (blocks[thread] != nullptr) blocks[thread][99] = thread;
}

#ifdef WITH_FEW_REGISTERS
#define BOUNDS __maxnreg__(24)
#else
#define BOUNDS
#endif

extern "C" __global__ void BOUNDS give_back(unsigned** blocks) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const bool intact = blocks[thread] != nullptr && blocks[thread][99] == thread;
  delete[] blocks[thread];
  blocks[thread] = reinterpret_cast<unsigned*>(intact ? 1 : 0);
}

extern "C" __global__ void take_turns(unsigned* turn) {
  while (atomicAdd(turn, 0) != threadIdx.x) {
  }
  atomicAdd(turn, 1);
}
