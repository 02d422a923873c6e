"""The memory of the arrays that `pack` returns.

It comes from a heap of its own on each device. So a result outlives a reset of the heap that it was
packed from, and takes nothing from that heap's limit. To ask CUDA for it would take about as long
as the packing.
"""

import contextlib
import os
import weakref
from typing import Any

import numpy as np

from lanemalloc import _native
from lanemalloc._array import Array

# The LANEMALLOC_* variables are not meant for these heaps.
_OPTIONS = {
    "limit": "100%",
    "reserve": "0",
    "check": "0",
    "stats": "0",
    "profile": "0",
    "on-oom": "null",
    "placement": "device",
}
_ALL_STREAMS = 0

# By process, device and context.
_heaps: dict[tuple[int, int, int], _native.Heap] = {}
_dropped: list[tuple[int, _native.Heap, int, int]] = []


def _heap_on(device: int) -> _native.Heap:
    is_cpu = device == _native.HOST_DEVICE
    key = (os.getpid(), device, 0 if is_cpu else _native.context_id(device))
    if key not in _heaps:
        try:
            _heaps[key] = _native.Heap(device, _OPTIONS)
        except _native.Error:
            if is_cpu:
                raise
            _native.make_way(device)
            _heaps[key] = _native.Heap(device, _OPTIONS)
    return _heaps[key]


def _drop(process: int, heap: _native.Heap, block: int, size: int) -> None:
    """As cudaFree does, this waits for the kernels that may still use the block."""
    _dropped.append((process, heap, block, size))
    # To wait would spoil a stream capture, so the block is left to the next call.
    if heap.device() != _native.HOST_DEVICE and _native.is_capturing():
        return
    with contextlib.suppress(IndexError):
        while True:
            process, heap, block, size = _dropped.pop()
            # If the context is gone, the program learns that from its own calls.
            with contextlib.suppress(_native.Error):
                if process == os.getpid():
                    heap.wait(_ALL_STREAMS)
                    heap.give_back(block, size)


def new_array(device: int, count: int, dtype: np.dtype[Any]) -> Array:
    heap = _heap_on(device)
    block, size = heap.borrow(count * dtype.itemsize)
    array = Array(heap, block, (count,), dtype)
    finalizer = weakref.finalize(array, _drop, os.getpid(), heap, block, size)
    finalizer.atexit = False  # type: ignore[misc]  # its stub has no such slot
    return array


def trim(device: int) -> int:
    own = (os.getpid(), device)
    released = 0
    for key, heap in list(_heaps.items()):
        with contextlib.suppress(_native.Error):
            released += heap.trim() if key[:2] == own else 0
    return released
