"""Reads the arguments that each library spells in a way of its own."""

import numbers
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, SupportsInt

import numpy as np

from lanemalloc import _native

# Bytes, or text such as "4 GiB" or "50%".
Size = int | float | str
Address = SupportsIndex | SupportsInt
Shape = Address | Iterable[Address]

LEGACY_STREAM = 1


def integer_of(value: Any, name: str) -> int:
    """Takes an element of a device array too."""
    kind = str(getattr(value, "dtype", "")).removeprefix("torch.")
    if kind.startswith(("int", "uint")):
        return int(value)
    if isinstance(value, SupportsIndex) and not isinstance(value, bool) and not kind:
        return operator.index(value)
    raise TypeError(f"{name} must be an integer, not {kind or type(value).__name__}")


def count_of(value: Any, name: str) -> int:
    count = integer_of(value, name)
    if not 0 <= count < 2**64:
        raise ValueError(f"{name} must be from 0 to 2**64 - 1, not {count}")
    return count


def shape_of(shape: Any) -> tuple[int, ...]:
    is_one = getattr(shape, "ndim", None) == 0 or not isinstance(shape, Iterable)
    return tuple(count_of(each, "a dimension") for each in ([shape] if is_one else shape))


def dtype_of(given: Any) -> np.dtype[Any]:
    """Takes PyTorch's and Numba's types too, whose names are NumPy's."""
    library = type(given).__module__.split(".")[0]
    name = str(given).removeprefix("torch.") if library in ("numba", "torch") else given
    # NumPy reads None as float64.
    if given is None:
        raise TypeError("dtype must be given")
    dtype: np.dtype[Any] = np.dtype(name)
    if dtype.hasobject or dtype.itemsize == 0 or not dtype.base.isnative or dtype.base.kind == "T":
        raise TypeError(f"a kernel cannot write elements of dtype {dtype}")
    return dtype


def stream_of(stream: Any) -> int:
    """The driver's handle, which is never 0."""
    if stream is None:
        return LEGACY_STREAM
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    # Older versions of PyTorch and CuPy lack that protocol.
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    return count_of(handle, "stream") or LEGACY_STREAM


def device_of(device: Any) -> int:
    if device is None:
        return _native.DEFAULT_DEVICE
    if isinstance(device, SupportsIndex):
        device = count_of(device, "device")
    # PyTorch's devices read as such text, CuPy's have an id, and cuda.core's a device_id.
    text = str(getattr(device, "id", getattr(device, "device_id", device))).strip().lower()
    if text in ("cpu", "cuda"):
        return _native.HOST_DEVICE if text == "cpu" else _native.DEFAULT_DEVICE
    ordinal = text.removeprefix("cuda:")
    if not ordinal.isdecimal() or len(ordinal) > 4:
        raise ValueError(f'device must be the number of a GPU, or "cpu", not {device!r}')
    return int(ordinal)


def option_text(name: str, value: Size) -> str:
    """Checks the value of one of a heap's options, and gives it as the library reads it."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0:
        value = int(value)
    text = str(value).replace("\0", "\\0")
    _native.check_option(name, text)
    return text
