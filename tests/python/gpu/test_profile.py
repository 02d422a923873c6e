"""Profiles of kernels that were loaded, and have run, before."""

import tempfile
from pathlib import Path

import pytest
from libraries import ROUTES, THREADS
from processes import in_own_process

import lanemalloc


@pytest.mark.parametrize("route", ["cupy", "core-cubin", "torch", "numba"])
@in_own_process
def test_names_the_kernel(route):
    start, compile_kernel = ROUTES[route]
    lanemalloc.install()
    start()
    kernel = compile_kernel()
    assert kernel().all()
    with tempfile.TemporaryDirectory() as scratch:
        with lanemalloc.profile(Path(scratch, "run.lmprof")) as run:
            assert kernel().all()
        sites = run.summary()["sites"]
    assert sum(each["calls"] for each in sites) >= THREADS, sites
    assert all("take" in each["kernel"] for each in sites), sites
    assert kernel().all()


@in_own_process
def test_names_the_line():
    import cupy

    lanemalloc.install()
    source = 'extern "C" __global__ void take(int** rows) {\n\n  rows[threadIdx.x] = new int[8];\n}'
    rows = cupy.zeros(32, "u8")
    with tempfile.TemporaryDirectory() as scratch:
        with lanemalloc.profile(Path(scratch, "run.lmprof")) as run:
            cupy.RawKernel(source, "take", ("-lineinfo",))((1,), (32,), (rows,))
        [site] = run.summary()["sites"]
    assert (site["kernel"], site["line"], site["live_bytes"]) == ("take", 3, 1024)
