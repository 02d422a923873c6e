"""A heap, and the arrays that are made of its blocks."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from lanemalloc import _messages, _native, _results
from lanemalloc._array import Array, Integers, integers_in
from lanemalloc._profile import FileName, Profile
from lanemalloc._values import (
    LEGACY_STREAM,
    Address,
    Shape,
    Size,
    count_of,
    device_of,
    dtype_of,
    option_text,
    shape_of,
    stream_of,
)


@dataclass(frozen=True)
class Statistics:
    """A heap's figures. Sizes are in bytes."""

    live_bytes: int
    live_blocks: int
    peak_bytes: int
    mapped_bytes: int
    limit_bytes: int
    growths: int
    failed_requests: int
    invalid_frees: int
    damaged_blocks: int


class Heap:
    """A heap apart from `malloc`'s. Kernels use it through a `heap_ref` of its `handle`.

    `device` is the number of a GPU, or "cpu". By default it is the current GPU, or the CPU where
    there is none. An option that is not given is read from its LANEMALLOC_* variable. The memory
    goes back when the heap and all views of it are gone.
    """

    def __init__(
        self,
        device: object = None,
        *,
        limit: Size | None = None,
        reserve: Size | None = None,
        check: bool | None = None,
    ) -> None:
        given = {"limit": limit, "reserve": reserve, "check": check}
        options = {
            name: option_text(name, value) for name, value in given.items() if value is not None
        }
        self._heap = _native.Heap(device_of(device), options)

    @classmethod
    def _shared(cls, device: int) -> "Heap":
        heap = cls.__new__(cls)
        heap._heap = _native.Heap(device)
        return heap

    def __repr__(self) -> str:
        return f"<lanemalloc.Heap on {_name_of(self._heap.device())}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a lanemalloc.Heap cannot be copied or pickled")

    @property
    def device(self) -> int | Literal["cpu"]:
        device = self._heap.device()
        return "cpu" if device == _native.HOST_DEVICE else device

    @property
    def handle(self) -> int:
        """What a kernel takes as a `lanemalloc::heap_ref`: an unsigned integer of 64 bits."""
        return self._heap.handle()

    def stats(self, *, stream: object = None) -> Statistics:
        """The figures after the stream's work."""
        self._heap.wait(stream_of(stream))
        return Statistics(**self._heap.stats())

    def blocks(self, *, stream: object = None) -> list[tuple[int, int]]:
        """The address and usable size of each live block after the stream's work, by address."""
        self._heap.wait(stream_of(stream))
        return self._heap.blocks()

    def verify(self) -> list[str]:
        """Waits for all kernels, checks every invariant, and gives a line for each fault."""
        return self._heap.verify()

    def trim(self, *, stream: object = None) -> int:
        """Gives back what is free after the stream's work, and returns how many bytes."""
        self._heap.wait(stream_of(stream))
        return self._heap.trim() + _results.trim(self._heap.device())

    def reset(self) -> None:
        """Waits for all kernels, and frees every block. No view of one may be used again."""
        self._heap.wait(0)
        self._heap.reset()
        self._heap.wait(LEGACY_STREAM)

    def set_limit(self, limit: Size) -> None:
        """Changes the most that the heap may take, and trims it if more is mapped."""
        self._heap.set_limit(option_text("limit", limit))

    def profile(self, path: FileName) -> Profile:
        """Records the calls within a `with` statement, in a new file. Take `handle` inside it."""
        return Profile(self._heap, path)

    def malloc(self, size: int) -> int:
        """The address of a new block. Raises MemoryError, with the cause, if there is no room."""
        return self._heap.malloc(count_of(size, "size"))

    def free(self, pointer: Address, *, stream: object = None) -> None:
        """Frees a block after the stream's work. 0 is ignored; any other address must be live."""
        address = count_of(pointer, "pointer")
        if address != 0:
            self._size_of_block(address, stream)
            self._heap.free(address)
            _messages.deliver()

    def view(self, pointer: Address, shape: Shape, dtype: Any, *, stream: object = None) -> Array:
        """A live block as an array, after the stream's work and with no copy.

        The block stays the program's to free, and the array must not be used after that.
        """
        address = count_of(pointer, "pointer")
        array = Array(self._heap, address, shape_of(shape), dtype_of(dtype))
        room = self._size_of_block(address, stream)
        if array.nbytes > room or math.prod(filter(None, array.shape)) >= 2**63:
            raise ValueError(
                f"the shape {array.shape} of {array.dtype} does not fit "
                f"the block at {address:#x}, which has {room} bytes"
            )
        return array

    def pack(
        self,
        pointers: object,
        lengths: object,
        dtype: Any,
        free: bool = True,
        *,
        offset_dtype: Any = "int64",
        stream: object = None,
    ) -> tuple[Array, Array]:
        """Copies rows end to end, frees their blocks, and returns `offsets` and `values`.

        Row i has `lengths[i]` elements of `dtype` at `pointers[i]`, and becomes
        `values[offsets[i]:offsets[i + 1]]`. An empty row may have the pointer 0. If an argument or
        a row is faulty, this raises an error and frees nothing.
        """
        handle = stream_of(stream)
        return self._pack(*rows_in(pointers, lengths, handle), dtype, free, offset_dtype, handle)

    def _pack(
        self,
        pointers: Integers,
        lengths: Integers,
        dtype: Any,
        free: bool,
        offset_dtype: Any,
        stream: int,
    ) -> tuple[Array, Array]:
        element, offset, device = dtype_of(dtype), dtype_of(offset_dtype), self._heap.device()
        if offset.kind != "i" or offset.itemsize not in (4, 8):
            raise TypeError(f"offset_dtype must be int32 or int64, not {offset}")
        for name, each in (("pointers", pointers), ("lengths", lengths)):
            if each.device is not None and each.device != device:
                raise ValueError(
                    f"{name} is on {_name_of(each.device)}, but the heap is on {_name_of(device)}"
                )
            if each.pending_in is not None and each.pending_in != stream:
                self._heap.wait(stream_of(each.pending_in))

        offsets = _results.new_array(device, pointers.count + 1, offset)
        values: list[Array] = []

        def allocate(count: int) -> int:
            values.append(_results.new_array(device, count, element))
            return values[0].pointer

        try:
            self._heap.pack(
                pointers.address,
                lengths.address,
                offsets.pointer,
                pointers.count,
                element.itemsize,
                lengths.itemsize,
                offset.itemsize,
                bool(free),
                allocate,
                stream,
            )
        except _native.Error as error:
            if str(error).startswith("cannot pack"):
                raise ValueError(str(error)) from None
            raise
        return offsets, values[0]

    def _size_of_block(self, address: int, stream: object) -> int:
        self._heap.wait(stream_of(stream))
        size = self._heap.usable_size(address)
        if size == 0:
            raise ValueError(f"{address:#x} is not a live block of this heap")
        return size


def rows_in(pointers: object, lengths: object, stream: int) -> tuple[Integers, Integers]:
    blocks = integers_in(pointers, "pointers", (8,), stream)
    counts = integers_in(lengths, "lengths", (4, 8), stream)
    if blocks.count != counts.count:
        raise ValueError(f"there are {blocks.count} pointers, but {counts.count} lengths")
    return blocks, counts


def _name_of(device: int) -> str:
    return "the CPU" if device == _native.HOST_DEVICE else f"GPU {device}"
