"""install() is for good, so most tests have a process of their own."""

import functools
import inspect
import os
import subprocess
import sys
from pathlib import Path


def run_python(*arguments, timeout=120, **variables):
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def in_own_process(test):
    """Warnings of lanemalloc's are errors there, and it must print no message."""

    @functools.wraps(test)
    def run(**arguments):
        result = run_python(
            "-c",
            f"import runpy, sys, warnings, lanemalloc\n"
            f"sys.path.insert(0, {str(Path(inspect.getfile(test)).parent)!r})\n"
            f"warnings.simplefilter('error', lanemalloc.HeapWarning)\n"
            f"tests = runpy.run_path({inspect.getfile(test)!r})\n"
            f"tests[{test.__name__!r}].__wrapped__(**{arguments!r})",
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert "lanemalloc" not in result.stderr, result.stderr

    return run
