"""The public call, in a repository that is not ours."""

import re
import subprocess
import sys

import pytest

from tests.docs import blocks
from tests.support import ROOT, break_reference, edit_copy, pytest_in, write
from tests.test_known import DECODE, KNOWN

HEAD = """
import pytest
from hypothesis import given, settings
from pixelproof import Picture, Row, Scenario, strategies

pytest_plugins = ["pixelproof.pytest_plugin"]

def one(**fields):
    return Scenario(rows=[Row(images=[Picture(**fields)])])

SPACE = one(name="a b.png", form="uri")
"""


def outcomes(folder, tests, *arguments):
    """Run the tests, and return how each ended and all that pytest printed."""
    write(folder / "test_mine.py", HEAD + tests)
    ran = pytest_in(folder, "test_mine.py", "-v", *arguments)
    assert ran.code in (0, 1), ran
    return dict(re.findall(r"(?m)^test_mine.py::test_(\w+) ([A-Z]+)", ran.out)), ran.out


def test_the_guide_from_a_wheel_in_another_repository(tmp_path):
    wheel = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    site, host = tmp_path / "site", tmp_path / "host"
    [built] = wheel.build(directory=str(tmp_path), versions=["standard"])
    subprocess.run([sys.executable, "-m", "zipfile", "-e", built, site], check=True)
    conftest, *examples, _ = blocks(ROOT / "docs" / "using.md", "python")  # the last needs VERL
    write(host / "conftest.py", conftest)
    write(host / "tests" / "test_images.py", "\n\n".join(examples))
    write(host / "tests" / "known.toml", 'format = 1\nextends = "bundled"')
    (tmp_path / "temporary").mkdir()
    folders = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path / "temporary"))
    count = "".join(examples).count("def test_")

    for arguments in (["--strict-markers"], ["-n", "2"]):
        ran = pytest_in(host, *arguments, PYTHONPATH=str(site), **folders)
        assert (ran.code, f" {count} passed in" in ran.out) == (0, True), ran
    assert not list((tmp_path / "temporary").glob("pixelproof*"))

    library = site / "pixelproof" / "frameworks" / "reference" / "library.py"
    write(library, library.read_text(encoding="utf-8").replace(DECODE, "parts.path"))
    ran = pytest_in(host, "-x", PYTHONPATH=str(site))
    assert (ran.code, "crash on loader (new finding)" in ran.out) == (1, True), ran
    assert not (host / "pixelproof-cases").exists()


KNOWN_DEFECTS = """
def test_bundled(pixelproof):
    outcome = pixelproof.check("reference", "loader", SPACE)
    outcome.assert_ok()
    assert (outcome.known, outcome.new, outcome.rows) == ({"no-decoding"}, [], 1)

def test_strict(pixelproof):
    pixelproof.check("reference", "loader", SPACE).assert_ok(strict=True)

def test_not_listed(pixelproof):
    pixelproof.check("reference", "dataset", SPACE).assert_ok()

def test_our_file(pixelproof):
    pixelproof.check("reference", "dataset", SPACE, known="known.toml").assert_ok()
"""


def test_known_defects(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    write(tmp_path / "copy" / "pixelproof" / "cases" / "known.toml", KNOWN)
    write(tmp_path / "known.toml", KNOWN.replace("loader", "dataset"))
    ended, _ = outcomes(tmp_path, KNOWN_DEFECTS)
    assert ended == {
        "bundled": "PASSED",
        "strict": "FAILED",
        "not_listed": "FAILED",
        "our_file": "PASSED",
    }


UNDER_GIVEN = """
import time

@settings(max_examples=3, database=None)
@given(strategies.file_names())
def test_slow(pixelproof, name):
    time.sleep(0.3)
    pixelproof.check("reference", "loader", one(name=name)).assert_ok()

@settings(max_examples=3, database=None)
@given(strategies.file_names())
def test_slow_without_us(name):
    time.sleep(0.3)

@settings(max_examples=3, database=None)
@given(strategies.file_names())
def test_never_judged(pixelproof, name):
    pixelproof.check("reference", "loader", one(name=name, form="hf-bytes")).assert_ok()

@settings(derandomize=True, database=None)
@given(strategies.file_names())
def test_escapes(pixelproof, name):
    pixelproof.check("reference", "loader", one(name=name, form="uri")).assert_ok()
"""


def test_under_given(tmp_path, monkeypatch):
    for name in ("CI", "GITHUB_ACTIONS", "__TOX_ENVIRONMENT_VARIABLE_ORIGINAL_CI"):
        monkeypatch.delenv(name, raising=False)  # there Hypothesis has no deadline
    break_reference(tmp_path, DECODE, "parts.path")
    ended, out = outcomes(tmp_path, UNDER_GIVEN)
    assert ended == {
        "slow": "PASSED",
        "slow_without_us": "FAILED",
        "never_judged": "FAILED",
        "escapes": "FAILED",
    }
    assert all(
        words in out for words in ("DeadlineExceeded", "FailedHealthCheck", "crash on loader")
    )
    assert "Flaky" not in out


MISTAKES = """
def test_not_claimed(pixelproof):
    pixelproof.check("reference", "loader", one(form="hf-bytes"))

def test_no_scenario(pixelproof):
    pixelproof.check("reference", "loader", [])

def test_surface(pixelproof):
    pixelproof.check("reference", "lodaer", SPACE)

def test_value(pixelproof):
    pixelproof.check("reference", "loader", one(size=(0, 5)))

def test_framework(pixelproof):
    pixelproof.check("unirl", "images", SPACE)

def test_several(pixelproof):
    pixelproof.check("reference", "loader", [SPACE, one(), one(mode="L")]).assert_ok()
"""


def test_a_check_that_judges_nothing_does_not_pass(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    break_reference(
        tmp_path, "return image.convert", 'assert image.mode != "L"; return image.convert'
    )
    write(tmp_path / "copy" / "unirl.py", "raise ImportError('broken')")
    ended, out = outcomes(tmp_path, MISTAKES)
    assert list(ended.values()) == ["SKIPPED"] * 2 + ["FAILED"] * 4
    said = (
        "hf-bytes form is not claimed",
        "no surface 'lodaer'",
        "$.rows[0].images[0].size[0]",
        "unirl cannot be imported",
        "FileNotFoundError",
        "crash: AssertionError",
    )
    assert [words for words in said if words not in out] == []


ANY_NAME = """
@pytest.fixture
def check():
    return 1

@pytest.fixture
def surface():
    return "loader"

def test_mine(check, surface):
    assert check == 1

@pytest.mark.search
def test_law_mine(pixelproof, surface):
    pixelproof.check("reference", surface, SPACE).assert_ok()

def test_control(plan):
    pass

def test_fails():
    assert False
"""


def test_a_maintainers_own_tests_run_beside_the_suite(tmp_path):
    suite = "-p", "pixelproof.laws.plugin", "--target", "reference"
    ended, out = outcomes(tmp_path, ANY_NAME, *suite)
    assert ended == {"mine": "PASSED", "law_mine": "PASSED", "control": "ERROR", "fails": "FAILED"}
    assert "internal" not in out.lower()


def test_an_error_of_ours_is_no_verdict(tmp_path):
    edit_copy(
        tmp_path,
        "pixelproof",
        "laws/test_cases.py",
        "    pixelproof.check(",
        "    assert 0; pixelproof.check(",
    )
    ran = pytest_in(
        tmp_path,
        "-p",
        "pixelproof.laws.plugin",
        "--target",
        "reference",
        "-k",
        "loader and control",
    )
    assert (ran.code, "internal error in test_control" in ran.out) == (2, True), ran


def test_the_plugin_adds_no_option_and_no_marker(tmp_path):
    for listing in ("--help", "--markers"):
        ours = pytest_in(tmp_path, listing, "-p", "pixelproof.pytest_plugin")
        assert (ours.code, ours.out) == (0, pytest_in(tmp_path, listing).out)
