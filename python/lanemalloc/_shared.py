"""The heap behind `malloc` in kernels: one for each GPU, which all libraries share."""

import sys
from typing import Any

from lanemalloc import _messages, _native, _pools
from lanemalloc._array import Array
from lanemalloc._heap import Heap, Statistics, rows_in
from lanemalloc._profile import FileName, Profile
from lanemalloc._values import Address, Shape, Size, count_of, device_of, option_text, stream_of

_is_installed = False


def install(
    limit: Size | None = None, check: bool = False, *, empty_caches: bool | None = None
) -> None:
    """Makes the kernels that are loaded from now on allocate from a heap that grows.

    `limit` is the most that each GPU's heap may take: bytes, or text such as "4 GiB" or "50%".
    `check` finds overruns, writes after free and leaks. `empty_caches=False` leaves PyTorch's and
    CuPy's idle memory to them. A later call changes only what it names.

    Warns of each allocating module that was loaded earlier. Raises `Error` if there is no GPU.
    """
    global _is_installed
    for name, value in (("check", check), ("empty_caches", empty_caches)):
        if value not in (True, False, None):
            raise TypeError(f"{name} must be True or False, not {value!r}")
    _native.install("" if limit is None else option_text("limit", limit), bool(check))
    if empty_caches is not None:
        _pools.is_enabled = empty_caches
    # Otherwise a new RawKernel with the same source would get the module that CuPy loaded before.
    if not _is_installed and "cupy" in sys.modules:
        sys.modules["cupy"].clear_memo()
    _is_installed = True
    _messages.deliver()


def device_heap(device: object = None) -> Heap:
    """The heap of a GPU, by default the current one. It calls `install` if nothing has."""
    ordinal = device_of(device)
    if ordinal == _native.HOST_DEVICE:
        raise ValueError('only a GPU has a shared heap; Heap("cpu") makes one on the CPU')
    if not _is_installed:
        install()
    return Heap._shared(ordinal)


def stats(device: object = None, *, stream: object = None) -> Statistics:
    """`Heap.stats` of a GPU's heap."""
    return device_heap(device).stats(stream=stream)


def trim(device: object = None, *, stream: object = None) -> int:
    """`Heap.trim` of a GPU's heap."""
    return device_heap(device).trim(stream=stream)


def reset(device: object = None) -> None:
    """`Heap.reset` of a GPU's heap."""
    device_heap(device).reset()


def profile(path: FileName, device: object = None) -> Profile:
    """`Heap.profile` of a GPU's heap."""
    return device_heap(device).profile(path)


def free(pointer: Address, *, stream: object = None) -> None:
    """`Heap.free` of the heap of the GPU that has the block."""
    _heap_with(pointer).free(pointer, stream=stream)


def view(pointer: Address, shape: Shape, dtype: Any, *, stream: object = None) -> Array:
    """`Heap.view` of the heap of the GPU that has the block."""
    return _heap_with(pointer).view(pointer, shape, dtype, stream=stream)


def pack(
    pointers: object,
    lengths: object,
    dtype: Any,
    free: bool = True,
    *,
    offset_dtype: Any = "int64",
    stream: object = None,
) -> tuple[Array, Array]:
    """`Heap.pack` of the heap of the GPU that has `pointers`."""
    handle = stream_of(stream)
    blocks, counts = rows_in(pointers, lengths, handle)
    is_on_gpu = blocks.device is not None and blocks.device != _native.HOST_DEVICE
    heap = device_heap(blocks.device if is_on_gpu else None)
    return heap._pack(blocks, counts, dtype, free, offset_dtype, handle)


def _heap_with(pointer: Address) -> Heap:
    return device_heap(_native.device_holding(count_of(pointer, "pointer")))
