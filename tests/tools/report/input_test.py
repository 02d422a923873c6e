"""The files that `lanemalloc report` opens, and those that it refuses."""

import json
import os
import unittest

from profiles import VERSION_1, ReportCase, named, sample

WHOLE = VERSION_1.read_bytes().strip()


def places(value, path=""):
    """Yields each container in a document with each of its keys, and the way there."""
    if isinstance(value, dict):
        steps = {key: f"{path}.{key}".lstrip(".") for key in value}
    else:
        steps = {0: f"{path}[0]"} if isinstance(value, list) else {}
    for key, way in steps.items():
        yield value, key, way
        yield from places(value[key], way)


class Accepted(ReportCase):
    def assert_same(self, profile):
        self.assertEqual(self.report(profile, "--json"), self.report(VERSION_1, "--json"))

    def test_a_file_that_an_editor_or_a_tool_has_saved(self):
        self.assert_same(b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n") + b"\r\n\r\n")
        self.assert_same(json.dumps(sample(), indent="\t", sort_keys=True).encode())
        self.assert_same(json.loads(WHOLE, parse_int=float))

    def test_keys_that_a_later_release_adds(self):
        profile = sample()
        for holder, _, _ in list(places(profile)):
            if isinstance(holder, dict):
                holder["later"] = [{"key": None}]
        self.assert_same(profile)

    def test_brackets_in_names_are_not_nesting(self):
        self.report(named('\\"' + "[" * 100 + "\\"))


class Refused(ReportCase):
    def refuse(self, contents, reason):
        self.assert_refused(reason, self.save(contents))

    def test_what_is_not_a_file(self):
        self.assert_refused("no\\x0asuch cannot be opened: No such file", self.scratch / "no\nsuch")
        self.assert_refused("is a directory", self.scratch)
        os.mkfifo(self.scratch / "pipe")
        self.assert_refused("is not a regular file", self.scratch / "pipe")

    def test_a_foreign_file(self):
        self.refuse(b"", "run.lmprof is empty")
        self.refuse(WHOLE.decode().encode("utf-16"), "UTF-16")
        statistics = {"version": 1, "device": 0, "live_bytes": 0}
        report = self.report(VERSION_1, "--json").encode()
        mentions = [["lanemalloc profile"], sample(format="x", host="lanemalloc profile")]
        for contents in [statistics, report, b"\x7fELF\0\xff", b"[" * 10**6, *mentions]:
            self.refuse(contents, "is not a lanemalloc profile")

    def test_a_later_version_whatever_it_holds(self):
        self.refuse({"format": "lanemalloc profile", "version": 2}, "needs a newer lanemalloc")

    def test_a_file_that_is_cut_short(self):
        for length in [*range(30, len(WHOLE), 61), len(WHOLE) - 1]:
            self.refuse(WHOLE[:length], "is damaged: it is cut short")

    def test_what_is_not_json(self):
        self.refuse(WHOLE + WHOLE, "not JSON")
        byte = WHOLE.index(b"node7") + 1
        self.refuse(WHOLE.replace(b"node7", b"\xff"), f"not JSON in UTF-8 at byte {byte}")
        self.refuse(WHOLE.replace(b"1.25", b"1e999"), "out of range")
        self.refuse(WHOLE.replace(b"123", b"[" * 10**6 + b"]" * 10**6), "nested too deeply")

    def test_a_huge_file(self):
        path = self.save(WHOLE)
        os.truncate(path, 1 << 34)
        self.assert_refused("too large", path)

    def test_each_field_wrong_or_missing(self):
        profile = sample()
        for holder, key, way in list(places(profile))[1:]:
            kept = holder[key]
            for wrong in (-1, True):
                holder[key] = wrong
                self.refuse(profile, f"is damaged: {way} is not")
            if isinstance(holder, dict):
                del holder[key]
                self.refuse(profile, f"is damaged: {way} is missing")
            holder[key] = kept

    def test_values_that_cannot_be(self):
        heap_map, span = sample()["map"], sample()["kernels"][0]
        for change, reason in [
            ({"version": 0}, "version is not"),
            ({"pid": 2**64}, "pid is not a whole number"),
            ({"pid": 1.5}, "pid is not a whole number"),
            ({"seconds": 1e300}, "seconds is not a time"),
            ({"state": "\x1b"}, "state is not"),
            ({"timeline": sample()["timeline"][::-1]}, "timeline is not in time order"),
            ({"kernels": [span | {"end": 0}]}, "kernels[0] is not"),
            ({"map": heap_map | {"cells": [[1, 2]]}}, "map.cells[0] is not three"),
            ({"map": heap_map | {"cell_bytes": 0}}, "map.cell_bytes is not"),
        ]:
            self.refuse(sample(**change), reason)


if __name__ == "__main__":
    unittest.main()
