"""Starts the `lanemalloc` command, which finds its headers and libraries beside itself."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

COMMAND = str(Path(__file__).parent / "bin" / "lanemalloc")


def main() -> NoReturn:
    # Python ignores these, and the program that `lanemalloc run` starts would inherit that.
    for each in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(each, signal.SIG_DFL)
    os.execv(COMMAND, [COMMAND, *sys.argv[1:]])
