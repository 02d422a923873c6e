// Compiled to PTX with no knowledge of lanemalloc.

extern "C" __global__ void take(unsigned** blocks) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  blocks[thread] = new unsigned[100];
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
