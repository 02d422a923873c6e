"""The text and the JSON that `lanemalloc report` prints."""

import json
import re
import unittest
from pathlib import Path

from profiles import CONTROLS, MARKUP, VERSION_1, ReportCase, empty, named, sample, with_sites

TEXT = """\
command      ./app in.txt
device       GPU 0 of node7, process 123
state        ended after 1.25 s
peak         3.1 MiB live, at 400 ms
most mapped  6 MiB, under a limit of 1 GiB; 2 growths, 1 trim
allocated    7.6 MiB in 101,285 calls; 99,000 short-lived blocks
failures     3
leaks        1 KiB in 16 blocks

#  at peak  allocated    calls  short-lived  leaked  failures  site
1    2 MiB      2 MiB        2            -       -         -  /src/a.cu:30
     kernel make(int**)
2  1.1 MiB    1.1 MiB    1,280            -   1 KiB         -  /src/a.cu:12
     in helper(int)
     kernel make(int**)
3        -    4.6 MiB  100,000       99,000       -         -  /src/b.cu:7
     kernel scan(float*)
4        -          -        3            -       -         3  unknown line
"""


class Text(ReportCase):
    def test_reads_version_1(self):
        self.assertEqual(self.report(VERSION_1), TEXT)

    def test_sorts_by_each_figure_and_then_by_bytes(self):
        for order, lines in {
            "peak": "30 12 7 line",
            "bytes": "7 30 12 line",
            "calls": "7 12 line 30",
            "leaks": "12 7 30 line",
            "short-lived": "7 30 12 line",
            "failures": "line 7 30 12",
        }.items():
            text = self.report(VERSION_1, "--sort", order)
            self.assertEqual(re.findall(r"(?m)^\d.*\b(\w+)$", text), lines.split(), order)

    def test_lists_ten_sites_unless_told(self):
        for options, count in [((), 10), (("--top", "011"), 11), (("--top", "0"), 12)]:
            text = self.report(with_sites(12), *options)
            self.assertEqual(text.count("a.cu:"), count)
            self.assertEqual(f"\n{12 - count} more site" in text, count < 12)

    def test_an_unfinished_run_has_no_leaks(self):
        for state, words in [("running", "killed or still running"), ("faulted", "faulted")]:
            text = self.report(sample(state=state))
            self.assertIn(words, text)
            self.assertIn("still live   1 KiB in 16 blocks", text)
            self.assertNotIn("leak", text)

    def test_names_each_kind_of_device(self):
        self.assertIn(" AMD GPU 1 of", self.report(sample(device=65537)))
        self.assertIn(" CPU threads of", self.report(sample(device=None)))

    def test_says_that_nothing_was_allocated(self):
        self.assertIn("No allocations", self.report(empty()))

    def test_long_names_keep_what_tells_them_apart(self):
        profile = sample()
        arguments = ", ".join(["std::pair<unsigned long, float>"] * 3)
        profile["sites"][0].update(
            kernel=f"void (anonymous namespace)::each<fill<{arguments}>>(int)",
            function=f"bool operator<({arguments}, last)",
            file="/deep" * 40 + "/rows.hpp",
        )
        text = self.report(profile)
        self.assertIn("void each<fill<std::pair<...>, std::pair<...>, std::pair<...>>>(int)", text)
        self.assertRegex(text, r"in bool operator<\(.*\.\.\..*, last\)\n")
        self.assertRegex(text, r" \.\.\.(/deep)+/rows.hpp:12\n")
        for each in (text, self.report(named("名" * 999)), self.report(named("<" * 99999))):
            self.assertLessEqual(max(map(len, each.splitlines())), 100)

    def test_names_cannot_drive_the_terminal(self):
        text = self.report(named(CONTROLS))
        self.assertTrue(text.replace("\n", "").isprintable())
        self.assertIn(r"kernel \x1b[2J\x1b]0;x\x07\x0d\x0a\x00\x7f\u009b\u202e\u2028é名", text)
        self.assertIn(f"kernel {MARKUP}\n", self.report(named(MARKUP)))


class Json(ReportCase):
    def totals(self, profile, *options):
        return json.loads(self.report(profile, "--json", *options))

    def test_adds_up_by_site_kernel_and_size(self):
        report = self.totals(VERSION_1)
        summary = {"peak_bytes": 3211264, "most_mapped_bytes": 6 << 20, "growths": 2, "trims": 1}
        summary |= {"calls": 101285, "failures": 3, "leaked_blocks": 16, "leaked_bytes": 1024}
        self.assertEqual({key: report["summary"][key] for key in summary}, summary)
        site = {"kernel": "make(int**)", "function": "helper(int)", "file": "/src/a.cu", "line": 12}
        site |= {"calls": 1280, "bytes": 1114112, "peak_bytes": 1114112, "failures": 0}
        site |= {"live_blocks": 16, "live_bytes": 1024, "short_lived_blocks": 0}
        self.assertEqual(report["sites"][1], site)
        self.assertEqual(
            [(row["kernel"], row["calls"]) for row in report["kernels"]],
            [("make(int**)", 1282), ("scan(float*)", 100000), ("", 3)],
        )
        self.assertEqual(
            [(row["most_bytes"], row["calls"]) for row in report["sizes"]],
            [(64, 101024), (4096, 256), (1 << 20, 2), (0, 3)],
        )

    def test_lists_all_sites_unless_told(self):
        self.assertEqual(len(self.totals(with_sites(12))["sites"]), 12)
        top = self.totals(VERSION_1, "--top", "1", "--sort", "leaks")["sites"]
        self.assertEqual([site["line"] for site in top], [12])
        self.assertEqual(self.totals(empty())["sites"], [])

    def test_an_unfinished_run_has_no_leaks(self):
        summary = self.totals(sample(state="running"))["summary"]
        self.assertEqual((summary["leaked_bytes"], summary["live_bytes"]), (None, 1024))

    def test_like_sites_are_one_and_their_sums_do_not_wrap(self):
        site = sample()["sites"][1]
        site["sizes"][0]["bytes"] = 2**63
        (total,) = self.totals(sample(sites=[site, site]))["sites"]
        self.assertEqual((total["calls"], total["bytes"]), (4, 2**64 - 1))

    def test_names_come_back_whole(self):
        text = self.report(named(MARKUP + CONTROLS), "--json")
        self.assertRegex(text, r"\A[ -~\n]+\Z")
        self.assertEqual(json.loads(text)["sites"][0]["file"], MARKUP + CONTROLS)


class Options(ReportCase):
    def test_refuses_misuse(self):
        self.assert_refused("file is required", status=2)
        self.assert_refused("short-lived", VERSION_1, "--sort", "size", status=2)
        self.assert_refused("--top", VERSION_1, "--top", "-1", status=2)
        self.assert_refused("cannot share", VERSION_1, "--json", "--html", "-", status=2)

    def test_notices_that_its_output_was_lost(self):
        with Path("/dev/full").open("wb") as full:
            result = self.run_report(VERSION_1, stdout=full)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"cannot write to standard output", result.stderr)


if __name__ == "__main__":
    unittest.main()
