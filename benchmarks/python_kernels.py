"""usage: python_kernels.py

Times a Numba kernel that makes arrays and a CuPy kernel with ragged output, on CUDA's heap and on
lanemalloc, each in a process of its own. Then it times `pack` beside a plain copy.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

import lanemalloc

THREADS = 1 << 18
GRID = (THREADS // 256,), (256,)
CUDA_HEAP_BYTES = 1 << 30
ROUNDS = 5

RAGGED = r"""
extern "C" __global__ void fill(int** rows, const int* lengths) {
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  int* row = rows[own] = new int[lengths[own]];
  for (int at = 0; row != nullptr && at < lengths[own]; ++at) row[at] = own + at;
}

// What a program on CUDA's heap has to write in place of pack.
extern "C" __global__ void gather(int** rows, const long long* offsets, int* values) {
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  for (long long at = offsets[own]; at < offsets[own + 1]; ++at) {
    values[at] = rows[own][at - offsets[own]];
  }
  delete[] rows[own];
}
"""


def milliseconds(work: Callable[[], object]) -> float:
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    work()
    cupy.cuda.Device().synchronize()
    return 1000 * (time.perf_counter() - start)


def numba_arrays(lengths: Any, is_ours: bool) -> Callable[[], int]:
    from numba import cuda

    @cuda.jit("void(int32[::1], int64[::1])")
    def sum_rows(lengths: Any, sums: Any) -> None:
        own = cuda.grid(1)
        row = np.empty(lengths[own], np.int32)
        for at in range(len(row)):
            row[at] = own + at
        total = 0
        for value in row:
            total += value
        sums[own] = total

    def work() -> int:
        sums = cupy.zeros(THREADS, np.int64)
        sum_rows[GRID](lengths, sums)
        return int(sums.sum())

    return work


def cupy_ragged(lengths: Any, is_ours: bool) -> Callable[[], int]:
    module = cupy.RawModule(code=RAGGED)
    fill, gather = module.get_function("fill"), module.get_function("gather")
    rows = cupy.empty(THREADS, np.uint64)

    def work() -> int:
        fill(*GRID, (rows, lengths))
        if is_ours:
            return int(cupy.asarray(lanemalloc.pack(rows, lengths, np.int32)[1]).sum())
        offsets = cupy.zeros(THREADS + 1, np.int64)
        cupy.cumsum(lengths, dtype=np.int64, out=offsets[1:])
        values = cupy.empty(int(offsets[-1]), np.int32)
        gather(*GRID, (rows, offsets, values))
        return int(values.sum())

    return work


WORKLOADS = {"numba-arrays": numba_arrays, "cupy-ragged": cupy_ragged}


def measure(workload: str, heap: str) -> None:
    if heap == "lanemalloc":
        lanemalloc.install()
    else:
        cupy.cuda.runtime.deviceSetLimit(cupy.cuda.runtime.cudaLimitMallocHeapSize, CUDA_HEAP_BYTES)
    lengths = np.random.default_rng(0).integers(1, 129, THREADS)
    expected = (lengths * np.arange(THREADS) + lengths * (lengths - 1) // 2).sum()
    work = WORKLOADS[workload](cupy.asarray(lengths, np.int32), heap == "lanemalloc")
    # The first round compiles, and is not timed.
    if work() != expected:
        sys.exit(f"{workload} on {heap} gave a wrong result")
    median = statistics.median(milliseconds(work) for _ in range(ROUNDS))
    print(f"{workload:14}{heap:12}{median:10.2f} ms")


def measure_pack(count: int) -> None:
    lanemalloc.install()
    length = 256
    fill = cupy.RawKernel(RAGGED, "fill")
    rows, lengths = cupy.empty(count, np.uint64), cupy.full(count, length, np.int32)
    source, target = cupy.empty((2, count * length), np.int32)
    packs, copies, kept = [], [], []
    for _ in range(ROUNDS + 2):
        fill((count // 256,), (256,), (rows, lengths))
        packs.append(milliseconds(lambda: kept.append(lanemalloc.pack(rows, lengths, np.int32))))
        kept.clear()
        copies.append(milliseconds(lambda: target.data.copy_from(source.data, source.nbytes)))
    pack, copy = statistics.median(packs[2:]), statistics.median(copies[2:])
    print(f"{count} rows of 1 KiB: pack {pack:.3f} ms, a copy {copy:.3f} ms, {copy / pack:.0%}")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(*sys.argv[1:])
    else:
        os.environ["NUMBA_CUDA_ENABLE_NRT"] = "1"
        for workload in WORKLOADS:
            for heap in ("cuda", "lanemalloc"):
                subprocess.run([sys.executable, __file__, workload, heap], check=True)
        for count in (1 << 20, 1 << 22):
            measure_pack(count)
