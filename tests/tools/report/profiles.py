"""Profiles for the tests, and a way to run the command, which LANEMALLOC names, on them."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

# As the first release wrote it. It never changes: a new version gets a file of its own.
VERSION_1 = Path(__file__).resolve().with_name("version-1.lmprof")

MARKUP = "</script><!--<script><img class=injected src=x onerror=alert(1)>\"'&amp;@page.js@{}"
CONTROLS = "\x1b[2J\x1b]0;x\x07\r\n\0\x7f\x9b\u202e\u2028é名"


def sample(**changes):
    return json.loads(VERSION_1.read_text()) | changes


def empty():
    heap_map = {"seconds": 0, "live_bytes": 0, "cell_bytes": 0, "cells": []}
    nothing = {"sites": [], "timeline": [], "kernels": [], "map": heap_map}
    return sample(device=None, seconds=0, peak_seconds=0, peak_bytes=0, **nothing)


def named(name):
    """A profile in which every string from the program is `name`."""
    profile = sample(command=name, host=name)
    for site in profile["sites"]:
        site.update(kernel=name, function=name, file=name)
    for span in profile["kernels"]:
        span["name"] = name
    return profile


def with_sites(count):
    first = sample()["sites"][0]
    return sample(sites=[first | {"line": line + 1} for line in range(count)])


class ReportCase(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)

    def save(self, profile):
        path = self.scratch / "run.lmprof"
        path.write_bytes(profile if isinstance(profile, bytes) else json.dumps(profile).encode())
        return path

    def run_report(self, *arguments, stdout=subprocess.PIPE):
        command = [os.environ["LANEMALLOC"], "report", *arguments]
        return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, timeout=30)

    def report(self, profile, *options):
        path = profile if isinstance(profile, Path) else self.save(profile)
        result = self.run_report(path, *options)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        return result.stdout.decode()

    def assert_refused(self, reason, *arguments, status=1):
        result = self.run_report(*arguments)
        self.assertEqual((result.returncode, result.stdout), (status, b""))
        self.assertRegex(result.stderr.decode(), r"\Alanemalloc: [ -~]+\n\Z")
        self.assertIn(reason, result.stderr.decode())
