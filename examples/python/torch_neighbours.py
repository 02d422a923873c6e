"""The points within a radius of each point, as a sparse tensor: a kernel that PyTorch compiles."""

import torch

import lanemalloc

lanemalloc.install()

SOURCE = """
extern "C" __global__ void find_neighbours(const float2* points, int count, double radius,
                                           long long** rows, int* lengths) {
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  if (own >= count) return;
  long long* row = nullptr;
  int length = 0;
  for (int other = 0; other < count; ++other) {
    if (hypotf(points[own].x - points[other].x, points[own].y - points[other].y) > radius) continue;
    if (length % 32 == 0) {
      auto* longer = static_cast<long long*>(malloc((length + 32) * sizeof *row));
      if (longer == nullptr) break;  // lanemalloc warns of it
      memcpy(longer, row, length * sizeof *row);
      free(row);
      row = longer;
    }
    row[length++] = other;
  }
  rows[own] = row;
  lengths[own] = length;
}
"""
find_neighbours = torch.cuda._compile_kernel(SOURCE, "find_neighbours")

count = 100_000
points = torch.rand(count, 2, device="cuda")
rows = torch.empty(count, dtype=torch.int64, device="cuda")
lengths = torch.empty(count, dtype=torch.int32, device="cuda")
find_neighbours(((count + 255) // 256, 1, 1), (256, 1, 1), [points, count, 0.01, rows, lengths])

offsets, columns = map(torch.from_dlpack, lanemalloc.pack(rows, lengths, torch.int64))
ones = torch.ones(len(columns), device="cuda")
graph = torch.sparse_csr_tensor(offsets, columns, ones, (count, count), check_invariants=True)
print(f"a point has {graph.values().sum() / count:.0f} neighbours on average")
