"""A record of who allocated what, and its reports."""

import html
import json
import os
import subprocess
import warnings
from pathlib import Path
from typing import Any

from lanemalloc import _messages, _native
from lanemalloc._command import COMMAND

FileName = str | os.PathLike[str]


class Profile:
    """Records a heap's calls while it is entered, as in `with lanemalloc.profile(...) as run:`.

    It prints as the table of `lanemalloc report`, and a notebook shows it as that command's page.
    `path` is the file, which has a number in its name if the one that was asked for existed.
    """

    def __init__(self, heap: _native.Heap, path: FileName) -> None:
        self._heap = heap
        self._wanted = self.path = Path(path).expanduser().absolute()
        self._has_file = False
        if "\0" in str(self.path):
            raise ValueError("the path of a profile cannot hold a null character")

    def __enter__(self) -> "Profile":
        self.path = Path(os.fsdecode(self._heap.start_profile(os.fsencode(self._wanted))))
        self._has_file = True
        return self

    def __exit__(self, *raised: object) -> None:
        self._heap.stop_profile()
        if self.path != self._wanted:
            text = f"{self._wanted.name} exists, so the profile is in {self.path}"
            warnings.warn(text, stacklevel=2)
        _messages.deliver()

    def __repr__(self) -> str:
        return f"<lanemalloc.Profile in {self.path}>"

    def __str__(self) -> str:
        return self._report() if self._has_file else repr(self)

    def summary(self) -> dict[str, Any]:
        """The totals by site, kernel and size, as `lanemalloc report --json` gives them."""
        return dict(json.loads(self._report("--json")))

    def html(self) -> str:
        """The page, which needs no network."""
        return self._report("--html", "-")

    def _repr_html_(self) -> str | None:
        if not self._has_file:
            return None
        return (
            '<iframe sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0" '
            f'srcdoc="{html.escape(self.html())}"></iframe>'
        )

    def _report(self, *options: str) -> str:
        if not self._has_file:
            raise _native.Error("nothing has been recorded: use the profile in a `with` statement")
        done = subprocess.run(
            [COMMAND, "report", self.path, *options],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode != 0:
            raise _native.Error(done.stderr.strip().removeprefix("lanemalloc: "))
        return done.stdout
