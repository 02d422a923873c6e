"""Heap, view and pack, on the CPU."""

import copy
import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow
import pytest
from processes import run_python

import lanemalloc

MIB = 1 << 20
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def heap():
    made = lanemalloc.Heap("cpu")
    yield made
    assert made.verify() == []


def blocks_of(heap, rows, dtype):
    pointers = np.zeros(len(rows), np.uint64)
    for index, row in enumerate(rows):
        if len(row):
            pointers[index] = heap.malloc(len(row) * np.dtype(dtype).itemsize)
            np.asarray(heap.view(pointers[index], len(row), dtype))[:] = row
    return pointers, np.array([len(row) for row in rows], np.int32)


def test_counts_lists_resets_and_trims(heap):
    blocks = [heap.malloc(MIB) for _ in range(100)]
    heap.free(blocks.pop())
    heap.free(0)
    assert heap.stats().live_bytes == 99 * MIB
    assert heap.blocks() == [(each, MIB) for each in sorted(blocks)]
    heap.reset()
    assert heap.stats().live_blocks == 0
    assert heap.trim() >= 99 * MIB
    assert heap.stats().mapped_bytes < 20 * MIB


@pytest.mark.parametrize(
    "limit", [64 * MIB, np.int64(64 * MIB), 64.0 * MIB, "64MiB", " 64 mb ", "0.0625G"]
)
def test_reads_a_limit_as_people_write_it(limit):
    assert lanemalloc.Heap(" CPU ", limit=limit).stats().limit_bytes == 64 * MIB


@pytest.mark.parametrize("limit", [-1, 0.5, "", "lots", "4G\0", True, float("inf"), 2**64])
def test_refuses_a_bad_limit(heap, limit):
    with pytest.raises(ValueError, match=r"bad value .* for limit"):
        lanemalloc.Heap("cpu", limit=limit)
    with pytest.raises(ValueError, match=r"bad value .* for limit"):
        heap.set_limit(limit)


@pytest.mark.parametrize("device", [-1, "gpu", "cuda:x", 1.0, 2**40])
def test_refuses_a_bad_device(device):
    with pytest.raises(ValueError, match="device must be"):
        lanemalloc.Heap(device)


def test_running_out_raises_the_cause_each_time_and_loses_nothing(heap):
    heap.set_limit("32 MiB")
    for _ in range(2):
        with pytest.raises(MemoryError, match=r"out of memory on the host.*The limit is 32 MiB"):
            heap.malloc(64 * MIB)
    heap.set_limit("50%")
    heap.malloc(64 * MIB)


def test_refuses_to_free_what_is_not_live(heap):
    block = heap.malloc(100)
    for pointer in (block + 16, 8, lanemalloc.Heap("cpu").malloc(100)):
        with pytest.raises(ValueError, match="is not a live block"):
            heap.free(pointer)
    heap.free(block)
    with pytest.raises(ValueError, match="is not a live block"):
        heap.free(block)


def test_a_view_shares_the_block_by_each_protocol_and_keeps_its_heap():
    heap = lanemalloc.Heap("cpu")
    view = heap.view(heap.malloc(48), (3, np.int8(4)), "float32")
    written, read = np.asarray(view), np.from_dlpack(view)
    assert not hasattr(view, "__cuda_array_interface__")
    assert read.ctypes.data == view.pointer
    del heap, view
    gc.collect()
    written[2, 3] = 7
    del written
    gc.collect()
    assert (read[2, 3], read.shape, read.dtype) == (7, (3, 4), np.float32)


@pytest.mark.parametrize(
    ("shape", "dtype", "error"),
    [
        (13, "i4", ValueError),
        ((2**40, 2**40), "i4", ValueError),
        ((0, 2**63), "i4", ValueError),
        (-1, "i4", ValueError),
        (1.5, "i4", TypeError),
        (1, object, TypeError),
        (1, ">i4", TypeError),
        (1, None, TypeError),
        (1, "nonsense", TypeError),
    ],
)
def test_refuses_a_view_that_does_not_fit(heap, shape, dtype, error):
    with pytest.raises(error):
        heap.view(heap.malloc(48), shape, dtype)


def test_an_array_is_not_copied_by_accident(heap):
    for each in (heap, heap.view(heap.malloc(8), (), "i8")):
        with pytest.raises(TypeError, match="cannot be copied"):
            copy.copy(each)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8", "c16", "?"])
def test_packs_rows_and_frees_them(heap, dtype):
    random = np.random.default_rng(0)
    rows = [random.integers(0, 100, count).astype(dtype) for count in random.integers(0, 40, 700)]
    offsets, values = map(np.from_dlpack, heap.pack(*blocks_of(heap, rows, dtype), dtype))
    assert offsets.tolist() == [0, *np.cumsum([len(row) for row in rows])]
    assert values.dtype == dtype
    assert np.array_equal(values, np.concatenate(rows))
    assert heap.stats().live_blocks == 0


def test_the_result_is_an_arrow_list_and_outlives_the_heap():
    heap, rows = lanemalloc.Heap("cpu"), [[1, 2, 3], [], [4]]
    pointers, lengths = blocks_of(heap, rows, "i4")
    offsets, values = heap.pack(pointers, lengths, np.int32, free=False, offset_dtype="int32")
    assert heap.stats().live_blocks == 2
    heap.reset()
    del heap
    lists = pyarrow.ListArray.from_arrays(offsets.to_numpy(), values.to_numpy())
    assert lists.to_pylist() == rows


def test_packs_records_lists_slices_and_no_rows(heap):
    record = np.dtype([("key", "i4"), ("weight", "f8")], align=True)
    pointers, lengths = blocks_of(heap, [[(1, 0.5), (2, 1.5)], [(3, 2.5)]], record)
    _, values = heap.pack(pointers[::-1], lengths[::-1].tolist(), record, free=False)
    assert np.asarray(values)["key"].tolist() == [3, 1, 2]
    with pytest.raises(BufferError):
        np.from_dlpack(values)
    assert heap.pack(pointers, lengths, ("i4", 4))[1].shape == (3, 4)
    offsets, values = heap.pack([], [], "f4")
    assert (offsets.to_numpy().tolist(), len(values)) == ([0], 0)


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (
            lambda p, n: (p + np.uint64([0, 16]), n, "i4"),
            ValueError,
            "row 1, at 0x.* is not a live",
        ),
        (lambda p, n: (p * np.uint64([1, 0]), n, "i4"), ValueError, "row 1, at 0x0"),
        (lambda p, n: (p, n + np.int32([2, 0]), "i4"), ValueError, "row 0.* a length of 5"),
        (lambda p, n: (p, -n, "i4"), ValueError, "a length of -3"),
        (lambda p, n: (p, n, "i8"), ValueError, "row 0"),
        (lambda p, n: (p, n[:1], "i4"), ValueError, "2 pointers, but 1 lengths"),
        (lambda p, n: (p[None], n, "i4"), ValueError, "one dimension"),
        (lambda p, n: (p.astype("u4"), n, "i4"), TypeError, "pointers must be integers of 64"),
        (lambda p, n: (p.astype("f8"), n, "i4"), TypeError, "not float64"),
        (lambda p, n: (p, n.astype("i2"), "i4"), TypeError, "lengths must be integers of 32 or"),
        (lambda p, n: (p, n.astype(">i4"), "i4"), TypeError, "lengths must be integers"),
        (lambda p, n: (p, None, "i4"), TypeError, "lengths must be integers"),
        (lambda p, n: (p, n, object), TypeError, "cannot write"),
    ],
)
def test_a_faulty_pack_frees_nothing(heap, damage, error, message):
    rows = blocks_of(heap, [[1, 2, 3], [4] * 20], "i4")
    with pytest.raises(error, match=message):
        heap.pack(*damage(*rows))
    assert heap.stats().live_blocks == 2
    assert len(heap.pack(*rows, "i4")[1]) == 23


def test_a_block_that_is_named_twice_is_warned_of(heap):
    pointers, lengths = blocks_of(heap, [[1]], "i4")
    with pytest.warns(lanemalloc.HeapWarning, match="double free") as caught:
        heap.pack(pointers.repeat(2), lengths.repeat(2), "i4")
    assert caught[0].filename == __file__


def test_results_give_their_memory_back(heap):
    heap.trim()
    for _ in range(20):
        heap.pack([heap.malloc(32 * MIB)], [32 * MIB], "u1")
    assert 64 * MIB <= heap.trim() < 300 * MIB


def test_a_result_reuses_the_memory_of_a_dropped_one_and_never_that_of_a_live_one(heap):
    def packed(value, count):
        return heap.pack(*blocks_of(heap, [[value] * count], "i4"), "i4")[1]

    heap.trim()
    dropped = packed(1, 5000).pointer
    kept, other = packed(2, 4900), packed(3, 4900)
    assert kept.pointer == dropped != other.pointer
    del other
    assert packed(4, 6000).to_numpy().tolist() == [4] * 6000
    assert kept.to_numpy().tolist() == [2] * 4900


def test_threads_share_a_heap(heap):
    def work(seed):
        rows = [[seed] * count for count in range(200)]
        return set(heap.pack(*blocks_of(heap, rows, "i4"), "i4")[1].to_numpy().tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(16))) == [{seed} for seed in range(16)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_its_parents_results_alone_and_packs_its_own(heap):
    _, values = heap.pack(*blocks_of(heap, [[5]], "i4"), "i4")
    if (child := os.fork()) == 0:
        del values
        own = lanemalloc.Heap("cpu")
        os._exit(len(own.pack([own.malloc(64 * MIB)], [64 * MIB], "u1")[1]) // MIB)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 64


def test_checks_report_an_overrun_and_a_leak_and_spare_the_results():
    code = """import ctypes, lanemalloc
heap = lanemalloc.Heap("cpu")
kept = heap.pack([heap.malloc(8)], [1], "i8")
block, leaked = heap.malloc(10), heap.malloc(77)
ctypes.memset(block, 0, 11)
heap.free(block)
"""
    errors = run_python("-c", code, LANEMALLOC_CHECK="1").stderr
    assert "<string>:6: HeapWarning: overrun" in errors
    assert errors.count("leak") == 1
    assert "77" in errors
