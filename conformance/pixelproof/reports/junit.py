"""The Result as JUnit XML: a suite for each run, a test for each surface and each finding."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pixelproof.api.result import Result, Run, compared_no_image, fails
from pixelproof.reports.groups import example_of
from pixelproof.reports.outline import describe
from pixelproof.reports.text import one_line, printable, title

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(result: Result) -> str:
    root = Element("testsuites", name="pixelproof")
    root.extend(map(_suite, result.runs))
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _suite(run: Run) -> Element:
    suite = Element("testsuite", name=one_line(title(run)), time=f"{run.seconds.total:.3f}")

    names: Counter[tuple[str, str]] = Counter()

    def add(surface: str, name: str, outcome: str = "", message: str = "", text: str = "") -> None:
        names[surface, name] += 1  # a CI system shows only one of two tests with the same name
        unique = f"{name} ({names[surface, name]})" if names[surface, name] > 1 else name
        case = SubElement(
            suite, "testcase", classname=one_line(f"{run.target}.{surface}"), name=one_line(unique)
        )
        if outcome:
            SubElement(case, outcome, message=one_line(message)).text = printable(text)

    for error in run.errors if run.complete else [*run.errors, "the run did not finish"]:
        first_line = error.partition("\n")[0]
        add("run", f"set-up: {first_line.partition(': ')[0]}", "error", first_line, error)
    for stale in run.stale:
        add("run", stale, "failure", "this known defect no longer reproduces: remove its entry")
    for counts in run.surfaces:
        findings = [finding for finding in run.findings if finding.surface == counts.name]
        if not counts.rows:
            add(counts.name, "laws", "skipped", "; ".join(counts.not_applicable))
        elif compared_no_image(counts):
            add(counts.name, "laws", "skipped", "no image was compared")
        elif not any(fails(finding, run.strict) for finding in findings):
            add(counts.name, "laws")
        for found in findings:
            why = found.known_id or found.reason or found.cause
            outcome = "failure" if fails(found, run.strict) else "skipped"
            text = "\n".join(describe(found, run))
            add(
                counts.name, f"{found.status} {found.kind}: {why}", outcome, example_of(found), text
            )
    suite.set("tests", str(len(suite)))
    for total, tag in _TOTALS.items():
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    return suite
