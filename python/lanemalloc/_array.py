"""Arrays that pass between libraries with no copy, by DLPack or `__cuda_array_interface__`."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from lanemalloc import _native

# DLPack's numbers for kinds of device and of element.
_CPU, _CUDA, _CUDA_MANAGED = 1, 2, 13
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class Array:
    """Contiguous elements in a heap's memory, which `view` and `pack` return.

    `cupy.asarray`, `torch.from_dlpack`, `numba.cuda.as_cuda_array` and, on the CPU, `numpy.asarray`
    take it with no copy. No work on it is pending, so any stream may use it at once.
    """

    def __init__(
        self,
        heap: _native.Heap,
        pointer: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._heap = heap
        self._pointer = pointer
        self._shape = shape + dtype.shape
        self._dtype = dtype.base

    @property
    def pointer(self) -> int:
        return self._pointer

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no dimensions has no length")
        return self._shape[0]

    def __repr__(self) -> str:
        place = "the CPU" if self._is_on_cpu else f"GPU {self._heap.device()}"
        return f"<lanemalloc.Array of {self._dtype}, shape {self._shape}, on {place}>"

    def to_numpy(self) -> NDArray[Any]:
        """A copy in the host's memory."""
        if self._is_on_cpu:
            return self.__array__(copy=True)
        copy = np.empty(self._shape, self._dtype)
        if self.size:
            self._heap.copy_to_host(copy.ctypes.data, self._pointer, self.nbytes)
        return copy

    @property
    def _is_on_cpu(self) -> bool:
        return self._heap.device() == _native.HOST_DEVICE

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if not self._is_on_cpu:
            raise TypeError("this array is on a GPU; to_numpy() copies it to the host")
        # As bytes, since the interface would make a field of a record's padding.
        facts = {"data": (self._pointer, False), "shape": (self.nbytes,), "typestr": "|u1"}
        memory = SimpleNamespace(__array_interface__=facts | {"version": 3}, owner=self)
        shared = np.ndarray(self._shape, self._dtype, np.asarray(memory))
        return np.array(shared, dtype) if copy else np.asarray(shared, dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._is_on_cpu:
            raise AttributeError("this array is on the CPU")
        return {
            "version": 3,
            "data": (self._pointer if self.size else 0, False),
            "shape": self._shape,
            "strides": None,
            "typestr": self._dtype.str,
            "descr": self._dtype.descr,
            "stream": None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_CPU, 0) if self._is_on_cpu else (_CUDA, self._heap.device())

    def __dlpack__(self, **options: Any) -> Any:
        code = _CODES.get(self._dtype.kind)
        if code is None or self._dtype.char in "gG":
            raise BufferError(f"DLPack has no elements of dtype {self._dtype}")
        bits = 8 * self._dtype.itemsize
        device = self._heap.device()
        exported = _native.export_array(self._pointer, self._shape, code, bits, device, self)
        return exported.__dlpack__(**options)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a lanemalloc.Array cannot be copied or pickled; its to_numpy() can")


@dataclass(frozen=True)
class Integers:
    """Another library's one-dimensional array."""

    address: int
    count: int
    itemsize: int
    device: int | None  # None if it is empty, and does not say
    pending_in: int | None  # a stream that may still be writing it
    owner: object


def integers_in(array: Any, name: str, itemsizes: tuple[int, ...], stream: int) -> Integers:
    """`stream` is made to wait for whatever writes `array`, unless the result says otherwise."""
    kind, device = array.__dlpack_device__() if hasattr(array, "__dlpack__") else (None, None)
    pending_in = None
    owner: Any = array
    if kind in (_CUDA, _CUDA_MANAGED):
        owner = _native.ImportedArray(array.__dlpack__(stream=stream))
        address, shape = owner.address, tuple(owner.shape)
        letter = next((each for each, code in _CODES.items() if code == owner.code), "V")
        dtype = np.dtype(f"{letter}{owner.bits // 8}")
        strides = [each * dtype.itemsize for each in owner.strides]
    elif kind is None and hasattr(array, "__cuda_array_interface__"):
        facts = array.__cuda_array_interface__
        address, shape, dtype = facts["data"][0], tuple(facts["shape"]), np.dtype(facts["typestr"])
        strides, pending_in = facts.get("strides"), facts.get("stream")
        device = _native.device_holding(address) if address else None
        if facts.get("mask") is not None or (device is None and math.prod(shape)):
            raise ValueError(f"{name} must be in a GPU's memory, and have no mask")
    else:
        is_bare = kind is None or hasattr(array, "__array__")
        owner = np.asarray(array) if is_bare else np.from_dlpack(array)
        # NumPy makes floats of an empty list.
        dtype = np.dtype("i8") if isinstance(array, list | tuple) and not array else owner.dtype
        shape, owner = owner.shape, np.require(owner, requirements=["C", "A"])
        address, strides, device = owner.ctypes.data, None, _native.HOST_DEVICE

    if dtype.kind not in "iu" or dtype.itemsize not in itemsizes or not dtype.isnative:
        widths = " or ".join(str(8 * each) for each in itemsizes)
        raise TypeError(f"{name} must be integers of {widths} bits, not {dtype}")
    if len(shape) != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {shape}")
    if strides is not None and shape[0] > 1 and strides[0] != dtype.itemsize:
        raise ValueError(f"{name} must be contiguous; pass a copy of it")
    return Integers(address, shape[0], dtype.itemsize, device, pending_in, owner)
