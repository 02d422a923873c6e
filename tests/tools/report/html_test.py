"""Where `lanemalloc report --html` writes its page, and where it will not."""

import json
import unittest

from profiles import MARKUP, VERSION_1, ReportCase, named, sample


class Writing(ReportCase):
    def test_writes_a_file_or_standard_output(self):
        page = self.scratch / "page.html"
        page.write_text("older" * 10**6)
        self.assertEqual(self.report(VERSION_1, "--html", page), "")
        self.assertEqual(page.read_bytes().decode(), self.report(VERSION_1, "--html", "-"))
        self.assertIn("summary", json.loads(self.report(VERSION_1, "--html", page, "--json")))

    def test_has_the_licence_and_names_no_source_map(self):
        page = self.report(VERSION_1, "--html", "-")
        self.assertIn("@license", page)
        self.assertNotIn("sourceMappingURL", page)

    def test_names_add_no_markup(self):
        plain, hostile = (self.report(named(name), "--html", "-") for name in ("a", MARKUP))
        self.assertEqual(hostile.count("<"), plain.count("<"))

    def test_never_overwrites_a_profile(self):
        # With its keys in this order, the file does not start as a profile does.
        path = self.save(dict(reversed(sample().items())))
        link, other = self.scratch / "link.html", self.scratch / "other.lmprof"
        link.symlink_to(path)
        other.write_bytes(VERSION_1.read_bytes())
        for page in (path, link, other):
            before = page.read_bytes()
            self.assert_refused("would overwrite", path, "--html", page)
            self.assertEqual(page.read_bytes(), before)

    def test_a_bad_profile_leaves_the_page_as_it_was(self):
        page = self.scratch / "page.html"
        page.write_text("older")
        self.assert_refused("is empty", self.save(b""), "--html", page)
        self.assertEqual(page.read_text(), "older")

    def test_says_why_it_cannot_write(self):
        self.assert_refused("No such file", VERSION_1, "--html", self.scratch / "none/page.html")
        self.assert_refused("No space", VERSION_1, "--html", "/dev/full")


if __name__ == "__main__":
    unittest.main()
