"""Each library's kernels allocate from the heap, whenever install() comes."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from libraries import ROUTES, THREADS, numba_cuda, take_by_cupy
from processes import in_own_process, run_python

import lanemalloc


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("is_late", [False, True])
@in_own_process
def test_kernels_get_more_than_cudas_heap_has(route, is_late):
    start, compile_kernel = ROUTES[route]
    if is_late:
        start()
    lanemalloc.install()
    start()
    lanemalloc.install()
    assert compile_kernel()().all()
    assert lanemalloc.stats().peak_bytes > 20 << 20


@pytest.mark.parametrize("route", ["cupy", "core-cubin", "torch", "numba"])
@pytest.mark.parametrize("has_run", [False, True])
@in_own_process
def test_a_module_that_came_first_is_named_and_can_be_loaded_anew(route, has_run):
    start, compile_kernel = ROUTES[route]
    start()
    early = compile_kernel()
    if has_run:
        early()
    with pytest.warns(lanemalloc.HeapWarning, match=r"the module of \S*take\b"):
        lanemalloc.install()
    assert compile_kernel()().all()


@in_own_process
def test_numbas_failed_allocation_is_announced_each_time():
    cuda = numba_cuda()
    lanemalloc.install(limit="16 MiB")

    @cuda.jit
    def take(out):
        row = np.empty(1 << 24, np.int64)
        row[5] = 1
        out[0] = row[5]

    out = cuda.to_device(np.zeros(1, np.int64))
    for _ in range(3):
        with pytest.warns(lanemalloc.OutOfMemoryWarning, match="limit is 16 MiB") as caught:
            take[1, 1](out)
            out.copy_to_host()
        assert caught.pop(lanemalloc.OutOfMemoryWarning).filename == __file__


@pytest.mark.parametrize("route", ["cupy", "torch", "core-cubin"])
@in_own_process
def test_running_out_is_a_warning_by_the_time_the_results_are_read(route):
    start, compile_kernel = ROUTES[route]
    start()
    lanemalloc.install(limit="16 MiB")
    kernel = compile_kernel()
    for _ in range(2):
        with pytest.warns(lanemalloc.OutOfMemoryWarning):
            assert not kernel().all()


@in_own_process
def test_checks_find_a_double_free():
    import cupy

    os.environ["LANEMALLOC_ERROR_STATUS"] = "0"
    lanemalloc.install(check=True)
    source = (
        'extern "C" __global__ void k(void* volatile* p) { *p = malloc(8); free(*p); free(*p); }'
    )
    with pytest.warns(lanemalloc.HeapWarning, match="double free"):
        cupy.RawKernel(source, "k")((1,), (1,), (cupy.zeros(1, "u8"),))
        cupy.cuda.Device().synchronize()


@in_own_process
def test_a_kernel_uses_an_explicit_heap():
    import cupy

    heap = lanemalloc.Heap()
    source = """#include <lanemalloc/heap_ref.hpp>
    extern "C" __global__ void take(lanemalloc::heap_ref heap, int** rows) {
      const int own = blockIdx.x * blockDim.x + threadIdx.x;
      *(rows[own] = static_cast<int*>(heap.malloc(400))) = own;
    }"""
    rows = cupy.zeros(THREADS, "u8")
    kernel = cupy.RawKernel(source, "take", ("-std=c++17", f"-I{lanemalloc.get_include()}"))
    kernel((THREADS // 256,), (256,), (np.uint64(heap.handle), rows))
    _, values = heap.pack(rows, cupy.ones(THREADS, "i4"), "i4")
    assert np.array_equal(values.to_numpy(), np.arange(THREADS))


def test_it_shares_the_heap_of_lanemalloc_run():
    code = (
        "import os; os.execvp('lanemalloc', ['lanemalloc', 'run', '--', "
        f"{sys.executable!r}, '-c', 'import test_libraries as t; t.under_run()'])"
    )
    result = run_python("-c", code, PYTHONPATH=os.environ["PYTHONPATH"] + ":gpu")
    assert (result.returncode, result.stderr) == (0, "")


def under_run():
    kernel = take_by_cupy()
    assert kernel().all()
    lanemalloc.install(limit="40 MiB")
    assert lanemalloc.stats().live_blocks == THREADS
    with pytest.warns(lanemalloc.OutOfMemoryWarning):
        assert not (kernel().all() and kernel().all())
    with pytest.raises(lanemalloc.Error, match="too small"):
        lanemalloc.device_heap().set_limit(1)


@pytest.mark.parametrize(
    ("example", "output"),
    [
        ("cupy_divisors", "13970034 divisors; those of 12 are [ 1  2  3  4  6 12]"),
        ("numba_edit_distance", "from kitten to sitting: 3 edits"),
        ("torch_neighbours", "a point has 32 neighbours on average"),
        ("cuda_core_primes", "664579 primes, of which the last is 9999991"),
    ],
)
def test_the_examples_run(example, output):
    code = "import libraries, runpy, sys; libraries.mend_numpy(); runpy.run_path(sys.argv[1])"
    path = os.environ["PYTHONPATH"] + ":gpu"
    result = run_python("-c", code, Path("examples", f"{example}.py"), PYTHONPATH=path)
    assert result.stdout == output + "\n", result.stderr
    assert "HeapWarning" not in result.stderr
    assert "OutOfMemoryWarning" not in result.stderr
