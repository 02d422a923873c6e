"""Turns the library's messages into warnings."""

import itertools
import sys
import traceback
import warnings
from types import FrameType

from lanemalloc import _native

_LIBRARIES = {"cuda", "cupy", "cupyx", "lanemalloc", "numba", "numba_cuda", "torch"}


class HeapWarning(RuntimeWarning):
    """Something about a heap that the program would not otherwise learn, such as a double free."""


class OutOfMemoryWarning(HeapWarning):
    """A kernel's `malloc` returned NULL, so its results may be wrong."""


# Each one is about another kernel's results, though its text and line may be the same.
warnings.filterwarnings("always", category=HeapWarning, append=True)


def _is_of_a_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).split(".")[0] in _LIBRARIES


def _swallows_errors(frame: FrameType) -> bool:
    """Python would only print a warning that a filter made an error of there."""
    module, function = frame.f_globals.get("__name__"), frame.f_code.co_name
    return function == "__del__" or module in ("weakref", "lanemalloc._pools")


def deliver() -> None:
    """Warns of each queued message, at the line of the program that the thread has reached."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    if any(map(_swallows_errors, frames)):
        _native.call_again()
        return
    level = 1 + len(list(itertools.takewhile(_is_of_a_library, frames)))
    errors = []
    for text in _native.take_messages():
        category = OutOfMemoryWarning if text.startswith("out of memory") else HeapWarning
        try:
            warnings.warn(text, category, stacklevel=level)
        except HeapWarning as error:
            errors.append(error)
    # Only one can be raised, and the rest are not to be lost.
    for later in errors[1:]:
        print(f"lanemalloc: {later}", file=sys.stderr)
    if errors:
        raise errors[0]
