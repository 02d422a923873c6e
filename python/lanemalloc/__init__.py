"""malloc for GPU kernels that needs no heap size.

After `install()`, the kernels of CuPy, Numba, cuda.core and PyTorch allocate from a heap that
grows. `view` and `pack` turn its blocks into arrays.
"""

import atexit
from pathlib import Path

from lanemalloc import _messages, _native, _pools
from lanemalloc._array import Array
from lanemalloc._heap import Heap, Statistics
from lanemalloc._messages import HeapWarning, OutOfMemoryWarning
from lanemalloc._native import Error
from lanemalloc._profile import Profile
from lanemalloc._shared import device_heap, free, install, pack, profile, reset, stats, trim, view

__all__ = [
    "Array",
    "Error",
    "Heap",
    "HeapWarning",
    "OutOfMemoryWarning",
    "Profile",
    "Statistics",
    "device_heap",
    "free",
    "get_cmake_dir",
    "get_include",
    "install",
    "pack",
    "profile",
    "reset",
    "stats",
    "trim",
    "view",
]
__version__: str = _native.VERSION


def get_include() -> str:
    """The directory of the C++ headers, for a compiler's `-I`."""
    return str(Path(__file__).parent / "include")


def get_cmake_dir() -> str:
    """The value for CMake's `lanemalloc_DIR`."""
    return str(Path(__file__).parent / "lib" / "cmake" / "lanemalloc")


_native.start(_messages.deliver, _pools.release_caches)
# They run in the opposite order.
atexit.register(_messages.deliver)
atexit.register(_native.stop)
