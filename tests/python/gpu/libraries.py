"""One kernel, which needs 25 MiB, as each library compiles it.

A route is a function that starts the library's use of CUDA, and one that loads the kernel. That
returns a third, which launches it and gives what malloc returned.
"""

import functools
import os
import tempfile

import numpy as np

THREADS = 65536
GRID = (THREADS // 256,), (256,)
SOURCE = """
extern "C" __global__ void take(void** rows) {
  rows[blockIdx.x * blockDim.x + threadIdx.x] = malloc(400);
}
"""


def mend_numpy():
    """numba-cuda 0.30 still names these, which NumPy 2.5 dropped."""
    os.environ["NUMBA_CUDA_ENABLE_NRT"] = "1"
    for old, new in [("row_stack", "vstack"), ("trapz", "trapezoid"), ("in1d", "isin")]:
        if not hasattr(np, old):
            setattr(np, old, getattr(np, new))


def numba_cuda():
    mend_numpy()
    from numba import cuda

    return cuda


def start_cupy():
    import cupy

    assert cupy.arange(4).sum() == 6


def start_torch():
    import torch

    ones = torch.ones(8, 8, device="cuda")
    assert (ones @ ones).sum().item() == 512


def start_core():
    from cuda import core

    core.Device().set_current()
    launch_by_core('extern "C" __global__ void take(void** rows) {}', "cubin")()


def start_numba():
    cuda = numba_cuda()
    cuda.jit(lambda out: None)[1, 1](cuda.device_array(1))
    cuda.synchronize()


def take_by_cupy(is_module=False):
    import cupy

    kernel = (
        cupy.RawModule(code=SOURCE).get_function("take")
        if is_module
        else cupy.RawKernel(SOURCE, "take")
    )
    assert kernel.num_regs > 0

    def run():
        rows = cupy.zeros(THREADS, "u8")
        kernel(*GRID, (rows,))
        return rows.get()

    return run


def launch_by_core(source, form):
    from cuda import core

    device, is_lto = core.Device(), form == "ltoir" or None
    options = {"arch": f"sm_{device.arch}", "link_time_optimization": is_lto}
    compiling = core.ProgramOptions(relocatable_device_code=is_lto, **options)
    code = core.Program(source, "c++", compiling).compile(form)
    if is_lto:
        code = core.Linker(code, options=core.LinkerOptions(**options)).link("cubin")
    kernel, stream = code.get_kernel("take"), device.create_stream()

    def run():
        rows = core.LegacyPinnedMemoryResource().allocate(8 * THREADS)
        core.launch(stream, core.LaunchConfig(grid=THREADS // 256, block=256), kernel, rows)
        stream.sync()
        return np.from_dlpack(rows).view("u8").copy()

    return run


def launch_by_torch(launch):
    import torch

    def run():
        rows = torch.zeros(THREADS, dtype=torch.int64, device="cuda")
        launch(rows)
        return rows.cpu().numpy()

    return run


def take_by_torch():
    import torch

    kernel = torch.cuda._compile_kernel(SOURCE, "take")
    return launch_by_torch(lambda rows: kernel((THREADS // 256, 1, 1), (256, 1, 1), [rows]))


def torch_extension(source):
    """Its `launch(address, blocks)` runs `take`. PyTorch's headers are slow to compile."""
    from torch.utils.cpp_extension import load_inline

    binding = """#include <pybind11/pybind11.h>
    void launch(size_t, int);
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("launch", launch); }"""
    launch = "void launch(size_t rows, int blocks) { take<<<blocks, 256>>>((void**)rows); }"
    with tempfile.TemporaryDirectory() as scratch:
        return load_inline(
            "taking", binding, source + launch, build_directory=scratch, no_implicit_headers=True
        )


def take_by_extension():
    extension = torch_extension(SOURCE)
    return launch_by_torch(lambda rows: extension.launch(rows.data_ptr(), THREADS // 256))


def take_by_numba():
    cuda = numba_cuda()

    @cuda.jit("void(int64[::1])")
    def take(rows):
        # The arrays are freed as their threads end, so one is large by itself.
        own = cuda.grid(1)
        row = np.empty(64 if own else 50 * THREADS, np.int64)
        row[63] = 1
        rows[own] = row[63]

    def run():
        rows = cuda.to_device(np.zeros(THREADS, np.int64))
        take[GRID](rows)
        return rows.copy_to_host()

    return run


ROUTES = {
    "cupy": (start_cupy, take_by_cupy),
    "cupy-module": (start_cupy, functools.partial(take_by_cupy, True)),
    "core-ptx": (start_core, functools.partial(launch_by_core, SOURCE, "ptx")),
    "core-cubin": (start_core, functools.partial(launch_by_core, SOURCE, "cubin")),
    "core-lto": (start_core, functools.partial(launch_by_core, SOURCE, "ltoir")),
    "torch": (start_torch, take_by_torch),
    "torch-extension": (start_torch, take_by_extension),
    "numba": (start_numba, take_by_numba),
}
