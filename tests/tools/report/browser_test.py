"""The page of `lanemalloc report --html`, in headless Chromium."""

import html
import shutil
import unittest

from playwright.sync_api import expect, sync_playwright
from profiles import CONTROLS, MARKUP, ReportCase, empty, named, sample, with_sites

# How many of a canvas's pixels have one of the style sheet's colours. Chromium would warn of
# repeated reads from the canvas itself.
PIXELS = """(canvas, name) => {
  const colour = getComputedStyle(canvas).getPropertyValue(name).trim();
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const wanted = Number(`0x${colour.slice(1)}ff`), words = new DataView(data.buffer);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) count += words.getUint32(at) === wanted;
  return count;
}"""


class Page(ReportCase):
    @classmethod
    def setUpClass(cls):
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        cls.browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        cls.addClassCleanup(cls.browser.close)
        expect.set_options(timeout=30_000)

    def setUp(self):
        super().setUp()
        self.file = self.scratch / "page.html"
        self.page = self.browser.new_page(viewport={"width": 1200, "height": 1400}, offline=True)
        self.addCleanup(self.page.close)
        self.complaints, self.requests = [], []
        # What the page's own policy blocks shows in the console.
        for event in ("console", "pageerror", "dialog"):
            self.page.on(event, lambda what: self.complaints.append(str(what)))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def tearDown(self):
        self.assertEqual(self.complaints, [])
        self.assertEqual(set(self.requests), {self.file.as_uri()})

    def open(self, profile):
        self.report(profile, "--html", self.file)
        self.page.goto(self.file.as_uri())

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def column(self, index):
        cells = self.page.locator(f"tbody td:nth-child({index + 1})").all_inner_texts()
        return [cell.splitlines()[0] for cell in cells]

    def point_at(self, selector, across, down=0.5):
        box = self.page.locator(selector).bounding_box()
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def pixels(self, selector, colour):
        return self.page.locator(selector).evaluate(PIXELS, f"--{colour}")

    def test_columns_sort_by_value_both_ways(self):
        self.open(sample())
        self.assertEqual(self.column(1), ["2 MiB", "1.1 MiB", "\u2013", "\u2013"])
        self.click("Calls")
        self.assertEqual(self.column(3), ["100,000", "1,280", "3", "2"])
        self.assertEqual(self.column(0)[0], "/src/b.cu:7")
        self.click("Calls")
        self.assertEqual(self.column(3), ["2", "3", "1,280", "100,000"])

    def test_has_tables_by_kernel_and_by_size(self):
        self.open(sample())
        self.click("By kernel")
        self.assertEqual(self.column(0), ["make(int**)", "scan(float*)", "no kernel"])
        self.click("By size")
        self.assertEqual(self.column(0)[::3], ["over 32 B, up to 64 B", "beyond any heap"])
        self.click("Failures")
        self.assertEqual(self.column(0)[0], "beyond any heap")

    def test_shows_the_rest_of_the_sites_when_asked(self):
        self.open(with_sites(25))
        self.assertEqual(len(self.column(0)), 10)
        self.click("Show all 25")
        self.assertEqual(len(self.column(0)), 25)

    def test_the_timeline_zooms_with_its_marks(self):
        self.open(sample())
        shown = self.page.locator("#range")
        expect(shown).to_have_text("0 s to 1.25 s")
        self.assertTrue(self.pixels("#tracks", "growth") and self.pixels("#tracks", "trim"))
        self.point_at("#plot", 0.1)
        self.page.mouse.down()
        self.point_at("#plot", 0.5)
        self.page.mouse.up()
        begin, end = (float(each.removesuffix(" ms")) for each in shown.inner_text().split(" to "))
        self.assertTrue(0 < begin < 200 and 500 < end < 700, (begin, end))
        self.assertTrue(self.pixels("#tracks", "growth") and not self.pixels("#tracks", "trim"))
        self.click("Reset zoom")
        expect(shown).to_have_text("0 s to 1.25 s")

    def test_the_scale_can_fit_the_live_bytes(self):
        self.open(sample())
        high = self.page.locator(".dygraph-axis-label-y", has_text="4 MiB")
        expect(high).to_have_count(1)
        self.click("Live only")
        expect(high).to_have_count(0)

    def test_the_timeline_names_the_kernel_under_the_pointer(self):
        self.open(sample())
        expect(self.page.locator("#kernel-legend li")).to_have_text(["make(int**)", "scan(float*)"])
        self.point_at("#tracks", 0.6)
        tip = self.page.locator("#tooltip").inner_text()
        self.assertRegex(tip, r"(?s)3.1 MiB live.*6 MiB mapped.*scan\(float\*\).*20 launches")
        self.assertNotIn("make", tip)

    def test_the_map_gives_each_part_its_share(self):
        cells = [[32, 48, 64]] * 6 + [[0, 0, 0]] * 2
        self.open(sample(map=sample()["map"] | {"cell_bytes": 64, "cells": cells}))
        areas = [self.pixels("#cells", colour) for colour in ("live", "held", "free", "unmapped")]
        for area, share in zip(areas, (3, 1.5, 1.5, 2), strict=True):
            self.assertAlmostEqual(8 * area / sum(areas), share, delta=0.2)
        expect(self.page.locator("#map-legend")).to_contain_text("96 B unused")
        expect(self.page.locator("#map-note")).to_contain_text("67% full")

    def test_names_stay_text(self):
        self.open(named(MARKUP + CONTROLS))
        self.point_at("#plot", 0.6)
        for selector in ("#command", "#run", "#tooltip"):
            self.assertIn(MARKUP + CONTROLS, self.page.locator(selector).text_content())
        for table in ("By site", "By kernel"):
            self.assertEqual(self.page.locator(".injected, img").count(), 0)
            self.click(table)
            expect(self.page.locator("tbody")).to_contain_text("</script><!--")
        self.assertEqual(self.page.locator(".injected, img").count(), 0)
        self.assertEqual(self.page.locator("script").count(), 3)

    def test_an_unfinished_run_has_no_leaks(self):
        self.open(sample(state="faulted"))
        text = self.page.locator("body").inner_text()
        self.assertIn("A kernel faulted", text)
        self.assertNotIn("leak", text.lower())

    def test_profiles_with_next_to_nothing(self):
        self.open(empty())
        expect(self.page.locator(".empty:visible")).to_have_count(3)
        point = dict.fromkeys(sample()["timeline"][0], 0)
        self.open(empty() | {"timeline": [point]})
        expect(self.page.locator("#range")).to_have_text("0 s to 1 ms")

    def test_works_in_a_notebooks_frame_that_is_hidden_at_first(self):
        source = html.escape(self.report(sample(), "--html", "-"))
        frame = f'<iframe hidden sandbox=allow-scripts width=900 height=1200 srcdoc="{source}">'
        self.file.write_text(f"<meta charset=utf-8>{frame}</iframe>", encoding="utf-8")
        self.page.goto(self.file.as_uri())
        self.page.locator("iframe").evaluate("frame => frame.hidden = false")
        inside = self.page.frame_locator("iframe")
        expect(inside.locator("#range")).to_have_text("0 s to 1.25 s")
        expect(inside.locator(".dygraph-axis-label-x", has_text="0.6 s")).to_be_visible()


if __name__ == "__main__":
    unittest.main()
