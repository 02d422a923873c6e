"""The divisors of each of a million numbers: a CuPy kernel whose output is ragged."""

import cupy

import lanemalloc

lanemalloc.install()

find_divisors = cupy.RawKernel(
    r"""
extern "C" __global__ void find_divisors(int** rows, int* lengths, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const int number = index + 1;
  int* row = nullptr;
  int length = 0, capacity = 0;
  for (int divisor = 1; divisor * divisor <= number; ++divisor) {
    if (number % divisor != 0) continue;
    if (length + 2 > capacity) {
      capacity = 2 * capacity + 4;
      int* longer = new int[capacity];
      if (longer == nullptr) break;  // lanemalloc warns of it
      for (int at = 0; at < length; ++at) longer[at] = row[at];
      delete[] row;
      row = longer;
    }
    row[length++] = divisor;
    if (divisor * divisor != number) row[length++] = number / divisor;
  }
  rows[index] = row;
  lengths[index] = length;
}
""",
    "find_divisors",
)

count = 1_000_000
rows = cupy.empty(count, cupy.uint64)
lengths = cupy.empty(count, cupy.int32)
find_divisors(((count + 255) // 256,), (256,), (rows, lengths, cupy.int32(count)))

offsets, values = map(cupy.asarray, lanemalloc.pack(rows, lengths, cupy.int32))
print(len(values), "divisors; those of 12 are", cupy.sort(values[offsets[11] : offsets[12]]))
