"""view and pack, with each library's arrays and streams."""

import numpy as np
import pytest
from libraries import numba_cuda
from processes import in_own_process

import lanemalloc

COUNT = 4096
# It dawdles, so that work which is not ordered after it sees the arrays unwritten.
SOURCE = """
extern "C" __global__ void fill(int** rows, int* lengths) {
  for (const long long start = clock64(); clock64() - start < 100000000;) {}
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  lengths[own] = own % 7;
  rows[own] = new int[own % 7];
  for (int at = 0; at < own % 7; ++at) rows[own][at] = own;
}
"""
VALUES = np.repeat(np.arange(COUNT), np.arange(COUNT) % 7)


def filled_by_cupy():
    import cupy

    rows, lengths = cupy.zeros(COUNT, "u8"), cupy.zeros(COUNT, "i4")
    cupy.RawKernel(SOURCE, "fill")((COUNT // 256,), (256,), (rows, lengths))
    return rows, lengths


@in_own_process
def test_cupy_in_a_stream_of_its_own():
    import cupy

    lanemalloc.install()
    for _ in range(2):
        with cupy.cuda.Stream(non_blocking=True):
            offsets, values = lanemalloc.pack(*filled_by_cupy(), cupy.int32)
            assert np.array_equal(cupy.from_dlpack(values).get(), VALUES)
            assert cupy.asarray(offsets).data.ptr == offsets.pointer
    assert lanemalloc.stats().live_blocks == 0


@in_own_process
def test_torch_in_a_stream_of_its_own():
    import torch

    lanemalloc.install()
    fill = torch.cuda._compile_kernel(SOURCE, "fill")
    side = torch.cuda.Stream()
    for named in (None, None, side):
        with torch.cuda.stream(side):
            rows = torch.zeros(COUNT, dtype=torch.int64, device="cuda")
            lengths = torch.zeros(COUNT, dtype=torch.int32, device="cuda")
            fill((COUNT // 256, 1, 1), (256, 1, 1), [rows, lengths])
            _, values = lanemalloc.pack(rows, lengths, torch.int32, free=False, stream=named)
            assert np.array_equal(torch.from_dlpack(values).cpu(), VALUES)
            assert torch.as_tensor(values, device="cuda").data_ptr() == values.pointer
            view = lanemalloc.view(rows[13], lengths[13], torch.int32)
            assert torch.from_dlpack(view).tolist() == [13] * 6
            lanemalloc.free(rows[13])


@in_own_process
def test_numbas_arrays_and_their_stream():
    import cupy

    cuda = numba_cuda()
    from numba import int32

    lanemalloc.install()
    stream = cupy.cuda.Stream(non_blocking=True)
    for _ in range(2):
        with stream:
            arrays = [cuda.as_cuda_array(each, sync=False) for each in filled_by_cupy()]
        _, values = lanemalloc.pack(*arrays, int32)
        assert np.array_equal(cuda.as_cuda_array(values).copy_to_host(), VALUES)


@in_own_process
def test_a_faulty_pack_frees_nothing():
    import cupy

    lanemalloc.install()
    rows, lengths = filled_by_cupy()
    for arguments, error in [
        ((rows + 16, lengths, "i4"), ValueError),
        ((rows, lengths + 9, "i4"), ValueError),
        ((rows, lengths, "c16"), ValueError),
        ((rows.get(), lengths, "i4"), ValueError),
        ((rows[::2], lengths[::2], "i4"), ValueError),
        ((rows, lengths.astype("f4"), "i4"), TypeError),
    ]:
        with pytest.raises(error):
            lanemalloc.pack(*arguments)
    with pytest.raises(ValueError, match="not a live block"):
        lanemalloc.view(rows.data.ptr, 1, "i4")
    assert lanemalloc.stats().live_blocks == COUNT
    assert cupy.asarray(lanemalloc.view(rows[13], 6, "i4")).tolist() == [13] * 6
    assert cupy.asarray(lanemalloc.pack(rows[:0], lengths[:0], "i4")[1]).size == 0
