"""The Action's own script, run by bash as a runner would run it."""

import re
import sys
import textwrap

import pytest

from tests.support import ROOT, break_reference, execute, write


@pytest.mark.skipif(sys.platform == "win32", reason="needs the bash of a runner")
def test_a_failing_run_still_writes_the_summary_and_the_reports(tmp_path):
    action = (ROOT / "action.yml").read_text(encoding="utf-8")
    script = textwrap.dedent(re.findall(r"run: \|\n((?:        .*\n)+)", action)[1])
    break_reference(tmp_path, "image.resize(size,", "image.resize(size[::-1],")
    inputs = {"PYTHON": sys.executable, "TARGET": "reference", "PROFILE": "quick", "KNOWN": ""}
    runner = {"RUNNER_OS": "Linux", "RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": "summary"}
    ran = execute(
        tmp_path,
        ["bash", "-eo", "pipefail", write(tmp_path / "step.sh", script)],
        **inputs,
        **runner,
    )
    assert ran.code == 1, ran
    assert "### new: resized" in (tmp_path / "summary").read_text(encoding="utf-8")
    kept = {path.name for path in (tmp_path / "pixelproof-reports").iterdir()}
    assert kept == {"cases", "index.html", "junit.xml", "result.json", "summary.md"}
