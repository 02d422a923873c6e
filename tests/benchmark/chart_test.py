"""usage: chart_test.py BENCH

Runs benchmarks/chart on what BENCH prints, with scripts for its workers, and on bad input.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

CHART = Path(__file__).resolve().parents[2] / "benchmarks/chart"
BENCH = Path(sys.argv.pop(1)).resolve()
WORKER = """#!/bin/sh
nulls=0 corrupt=0
case $1 in --*) echo 'Card <1> & $co_op$' && exit ;; %s esac
echo '{"rounds":1,"total_us":%d,"malloc_us":0,"free_us":0,"first_us":0,"mapped_bytes":0,
  "peak_live_bytes":0,"peak_live_is_estimate":false,"demand_bytes":0,"filled_percent":[50],
  "idle_device_bytes":0,"idle_core_percent":0,"nulls":'$nulls',"corrupt":'$corrupt'}'
"""
OTHERS = "_Heap $2$\tsame-16\t1e4\n_Heap $2$\tchurn\tgave NULL\n第三 #é\tmixed\t2.54\n"


def run_bench():
    for name, cases, us in [
        ("floor", "", 10),
        ("lanemalloc", "large) corrupt=2 ;;", 100),
        ("cuda", "mixed) exit 1 ;; churn) exec sleep 60 ;; large) nulls=1234 ;;", 10**6),
    ]:
        Path(f"bench-{name}").write_text(WORKER % (cases, us))
        Path(f"bench-{name}").chmod(0o755)
    workloads = ["same-16", "mixed", "churn", "large", "fill"]
    command = [BENCH, "--workers", ".", "--json", "-t", "3", *workloads]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    return printed + '{"host_call":"ping","one_lane_us":6}\n'


def chart(results, others=OTHERS, arguments="results chart.svg others"):
    """Returns the message with which the script ends, if any."""
    Path("results").write_text(results)
    Path("others").write_bytes(others.encode(errors="surrogateescape"))
    try:
        with mock.patch("sys.argv", ["chart", *arguments.split()]):
            runpy.run_path(str(CHART), run_name="__main__")
    except SystemExit as end:
        return end.code
    return None


def texts():
    return {text.text for text in ElementTree.parse("chart.svg").iterfind(".//{*}text")}


def bar_lengths(colour):
    paths = ElementTree.parse("chart.svg").iterfind(".//{*}path[@clip-path]")
    corners = [path.get("d").split() for path in paths if f"fill: {colour}" in path.get("style")]
    return [float(corner[4]) - float(corner[1]) for corner in corners]


class ChartTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        os.chdir(scratch.name)
        cls.results = run_bench()

    def setUp(self):
        self.assertIsNone(chart(self.results))
        self.drawn = Path("chart.svg").read_bytes()

    def test_text_is_shown_as_it_was_given(self):
        expected = {"One round on Card <1> & $co_op$", "CUDA's heap", "_Heap $2$", "第三 #é"}
        expected |= {"same-16", "1 ms", "2.5", "100", "10,000", "1,000,000, with 1,234 NULLs"}
        expected |= {"CUDA's heap: crashed", "CUDA's heap: timed out after 3 s"}
        expected |= {"lanemalloc: failed: 2 corrupt blocks", "_Heap $2$: gave NULL"}
        self.assertEqual(expected - texts(), set())
        self.assertNotIn("fill", texts())

    def test_runs_that_passed_have_bars_on_a_log_scale(self):
        decade = bar_lengths("#999999")[0]
        decades = {"#999999": [1] * 4, "#0072b2": [2] * 3, "#009e73": [4], "#e69f00": [6] * 2}
        for colour, expected in decades.items():
            self.assertEqual([round(bar / decade, 2) for bar in bar_lengths(colour)], expected)

    def test_only_allocators_that_ran_are_in_the_key(self):
        ours = [line for line in self.results.splitlines() if '"lanemalloc"' in line]
        self.assertIsNone(chart("\n".join(ours), arguments="results chart.svg"))
        self.assertEqual(texts() & {"lanemalloc", "CUDA's heap"}, {"lanemalloc"})

    def test_an_allocator_that_was_added_to_the_benchmark_has_bars(self):
        self.assertIsNone(chart(self.results.replace('"floor"', '"mine"')))
        self.assertIn("mine", texts())
        self.assertEqual([len(bar_lengths(colour)) for colour in ("#009e73", "#cc79a7")], [4, 1])

    def test_standard_input_gives_the_same_file(self):
        command = [sys.executable, CHART, "-", "piped.svg", "others"]
        ended = subprocess.run(command, input=self.results, capture_output=True, text=True)
        self.assertEqual((ended.returncode, ended.stdout, ended.stderr), (0, "", ""))
        self.assertEqual(Path("piped.svg").read_bytes(), self.drawn)

    def test_tables_as_spreadsheets_save_them(self):
        for saved in [
            "\ufeff# name\tworkload\r\n\r\n" + OTHERS.replace("\n", "\r\n"),
            '"# note"\n"' + OTHERS.replace("\t", '"\t"').replace("\n", '"\n"') + '"\t""',
            "\t" + OTHERS.replace("\n", "\t\t\r\t"),
            OTHERS.replace(" ", "\xa0 ", 1).replace("é", "e\u0301"),
        ]:
            with self.subTest(saved):
                self.assertIsNone(chart(self.results, saved))
                self.assertEqual(Path("chart.svg").read_bytes(), self.drawn)

    def expect_refusal(self, reason, *inputs, **arguments):
        with self.subTest(reason):
            before = {*Path().iterdir()}
            self.assertRegex(chart(*inputs, **arguments) or "", rf"\Achart: {reason}.*\Z")
            self.assertEqual(Path("chart.svg").read_bytes(), self.drawn)
            self.assertEqual({*Path().iterdir()}, before)

    def test_bad_arguments(self):
        for reason, arguments in {
            "absent: No such file": "results chart.svg absent",
            "chart.png is not the name of an .svg file": "results chart.png",
            "absent/chart.svg: No such file": "results absent/chart.svg",
            "the chart would replace its own input": "chart.svg chart.svg",
        }.items():
            self.expect_refusal(reason, self.results, arguments=arguments)

    def test_bad_results(self):
        for reason, results in {
            "no timed workload": "",
            "line 1: not what ./dev bench --json prints": "workload floor cuda",
            "line 1: 'card' is missing": self.results.replace('"card"', '"gpu"'),
            "line 1: 'lost' is missing or unknown": self.results.replace('"finished"', '"lost"'),
            "line 1: -10.0 is not a time": self.results.replace('"total_us":', '"total_us":-'),
            "more than one card": self.results.replace("Card", "Another", 1),
            r"line \d+: more than one result for same-16": self.results * 2,
        }.items():
            self.expect_refusal(f"results: {reason}", results)

    def test_bad_tables(self):
        times = ["0", "-5", "1,250", "5 ms", "1e999"]
        for reason, others in {
            "not UTF-8": "\udcb5",
            "line 2: not three fields": "\na same-16 5",
            "line 1: unexpected end of data": '"a\tsame-16\t5',
            "line 1: a field is empty or has an unprintable character": "a\1\tmixed\t5",
            "line 1: the results have no timed workload 'fill'": "a\tfill\t5",
            "line 1: the results already have CUDA's heap": "cuda\tmixed\t5",
            "line 2: more than one result for mixed on a": "a\tmixed\t5\n" * 2,
            "line 5: more than 4 allocators": "".join(f"{n}\tmixed\t5\n" for n in "abcde"),
            **{f"line 1: {time} is not a time": f"a\tmixed\t{time}" for time in times},
        }.items():
            self.expect_refusal(f"others: {reason}", self.results, others)


if __name__ == "__main__":
    unittest.main()
