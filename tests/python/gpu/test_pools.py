"""The heap beside PyTorch's and CuPy's caches. Each test fills the card."""

import numpy as np
import pytest
from libraries import torch_extension
from processes import in_own_process

import lanemalloc

SOURCE = """
extern "C" __global__ void take(void** rows) {
  rows[blockIdx.x * blockDim.x + threadIdx.x] = malloc(1 << 20);
}
"""


@pytest.mark.parametrize("library", ["cupy", "torch", "torch-expandable", "torch-extension"])
@in_own_process
def test_each_gets_most_of_the_card_in_turn(library):
    import os

    import cupy

    if library == "torch-expandable":
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    free = cupy.cuda.Device().mem_info[0]
    blocks = (free * 2 // 3 >> 20) // 256
    rows = cupy.zeros(blocks * 256, "u8")

    def fill_cache():
        if library == "cupy":
            cupy.empty(free * 9 // 10, "u1")
        else:
            import torch

            torch.empty(free * 9 // 10, dtype=torch.uint8, device="cuda")

    fill_cache()
    lanemalloc.install()
    extension = torch_extension(SOURCE) if library == "torch-extension" else None
    for _ in range(2):
        fill_cache()
        if extension:
            extension.launch(rows.data.ptr, blocks)
        else:
            cupy.RawKernel(SOURCE, "take")((blocks,), (256,), (rows,))
        assert rows.get().all()
        lanemalloc.reset()


@in_own_process
def test_a_kernel_that_waits_for_the_program_is_no_deadlock():
    import cupy
    import cupyx

    lanemalloc.install()
    wait = 'extern "C" __global__ void wait(volatile int* flag) { while (*flag == 0) {} }'
    module = cupy.RawModule(code=SOURCE + wait)
    take, wait = module.get_function("take"), module.get_function("wait")
    rows, flag = cupy.zeros(4, "u8"), cupyx.zeros_pinned(1, "i4")
    first, second = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    take((1,), (4,), (rows,))
    cupy.cuda.Device().synchronize()
    wait((1,), (1,), (np.uint64(flag.ctypes.data),), stream=first)
    cupy.empty(cupy.cuda.Device().mem_info[0] // 2, "u1")
    take((1,), (4,), (rows,), stream=second)
    flag[0] = 1
    cupy.cuda.Device().synchronize()
    assert lanemalloc.stats().live_blocks == 8


@in_own_process
def test_a_capture_is_not_spoiled_and_its_graph_gets_torchs_memory_and_keeps_cupys():
    import cupy
    import torch

    lanemalloc.install()
    torch.zeros(1, device="cuda")
    free = cupy.cuda.Device().mem_info[0]
    blocks = (free // 2 >> 20) // 256
    rows = cupy.zeros(blocks * 256, "u8")
    take = cupy.RawKernel(SOURCE, "take")
    take.compile()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        ones, total = cupy.ones(1 << 24), cupy.zeros(1 << 24)
        cupy.add(ones + ones, ones, out=total)
        torch.empty(free * 9 // 10, dtype=torch.uint8, device="cuda")
        stream.begin_capture()
        take((blocks,), (256,), (rows,))
        cupy.add(ones + ones, total, out=total)
        stream.end_capture().launch()
        assert rows.get().all()
        assert total[-1] == 5
