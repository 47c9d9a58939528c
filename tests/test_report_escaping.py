"""Text that a report quotes stays text."""

import re
from xml.etree import ElementTree

import pytest

from pixelproof.api.result import Finding, Result, Run, SurfaceCounts
from pixelproof.known.documents import as_json, convert, read_json
from pixelproof.reports import junit, markdown, page, terminal
from tests.reports import browse, needs_chromium
from tests.support import write

HOSTILE = "<script>document.title='run'</script>|`` ```]]>\x1b[2J\x00\udce9\u202e\n# [a](b) &amp;"


def hostile_result():
    texts = dict.fromkeys(
        ("message", "cause", "reference", "expected", "actual", "output", "replay"), HOSTILE
    )
    findings = [
        Finding(HOSTILE, "crash", "new", **texts),
        Finding(HOSTILE, "crash", "advisory", reason=HOSTILE),
    ]
    counts = SurfaceCounts(HOSTILE, HOSTILE, rows=1, not_applicable={HOSTILE: 1})
    return Result(
        [Run(HOSTILE, HOSTILE, HOSTILE, errors=[HOSTILE], surfaces=[counts], findings=findings)]
    )


@pytest.mark.parametrize("renderer", [terminal, junit, markdown, page])
def test_no_report_holds_a_control_character(renderer):
    text = renderer.render(hostile_result())
    text.encode("utf-8")
    assert not re.search("[\x00\x1b\u202e]", text)
    assert "udce9" in text


def test_text_stays_text_in_junit():
    suite = ElementTree.fromstring(junit.render(hostile_result())).find("testsuite")
    assert [suite.get(total) for total in ("failures", "errors", "skipped")] == ["1", "1", "2"]
    assert suite.find("testcase/failure").get("message").startswith("<script>document")


def test_text_stays_text_in_markdown():
    outside = re.sub(r"(?s)(```+)text\n.*?\n\1\n", "", markdown.render(hostile_result()))
    assert not re.search(r"<script|`|\[a\]|&amp;", outside)
    assert {line.count("|") for line in outside.splitlines() if line.startswith("|")} == {6, 14}


def test_text_survives_json(tmp_path):
    path = write(tmp_path / "r.json", as_json(hostile_result()))
    assert convert(read_json(path), Result, path) == hostile_result()


@needs_chromium
def test_text_stays_text_in_a_browser(tmp_path):
    dom = browse(tmp_path, hostile_result(), "--dump-dom").decode()
    assert "<title>pixelproof</title>" in dom
    assert "<script" not in dom
    assert "&lt;script&gt;" in dom
