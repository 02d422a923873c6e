"""A table whose size only the kernel knows, viewed where it lies: cuda.core, with NumPy."""

import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

import lanemalloc

lanemalloc.install()

SOURCE = """
extern "C" __global__ void find_primes(int end, unsigned long long* result) {
  __shared__ bool* is_composite;
  if (threadIdx.x == 0) is_composite = new bool[end];
  __syncthreads();
  if (is_composite == nullptr) return;  // lanemalloc warns of it
  for (int at = threadIdx.x; at < end; at += blockDim.x) is_composite[at] = at < 2;
  for (int factor = 2; factor * factor < end; ++factor) {
    __syncthreads();
    if (is_composite[factor]) continue;
    for (int at = factor * (factor + threadIdx.x); at < end; at += factor * blockDim.x) {
      is_composite[at] = true;
    }
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  int count = 0;
  for (int at = 0; at < end; ++at) count += !is_composite[at];
  int* primes = new int[count];
  for (int at = 0, next = 0; primes != nullptr && at < end; ++at) {
    if (!is_composite[at]) primes[next++] = at;
  }
  delete[] is_composite;
  result[0] = reinterpret_cast<unsigned long long>(primes);
  result[1] = count;
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
code = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")

buffer = LegacyPinnedMemoryResource().allocate(16)
result = np.from_dlpack(buffer).view(np.uint64)
grid = LaunchConfig(grid=1, block=1024)
launch(stream, grid, code.get_kernel("find_primes"), np.int32(10_000_000), buffer)
stream.sync()

pointer, count = result
primes = lanemalloc.view(pointer, count, np.int32).to_numpy()
lanemalloc.free(pointer)
print(len(primes), "primes, of which the last is", primes[-1])
