"""Whole runs on the reference target."""

import os
import subprocess
import sys
import time

import pytest

from tests.support import (
    COMMAND,
    ROOT,
    break_reference,
    case_file,
    environment,
    execute,
    pixelproof,
    program,
    pytest_in,
    run,
    write,
)

DRIVE = os.environ.get("PIXELPROOF_TEST_DRIVE")


def verdicts(ran):
    findings = {(f["surface"], f["kind"], f["status"], f["count"]) for f in ran.run["findings"]}
    return findings, sorted(ran.run["surfaces"], key=lambda counts: counts["name"])


def test_the_reference_meets_every_law_and_leaves_nothing(tmp_path):
    scratch, work = tmp_path / "tmp", tmp_path / "work"
    scratch.mkdir()
    work.mkdir()
    ran = run(
        work, "-v", "--strict", "--scratch", scratch, "--scratch", DRIVE or scratch, CI="true"
    )
    assert ran.code == 0, ran
    assert ran.run["complete"]
    assert ran.run["images_checked"] > 3000
    for counts in ran.run["surfaces"]:
        assert {"pixels", "rows", "form", "company", "repeat", "bad rows"} <= set(counts["laws"])
        assert {"pixels", "rows", "company", "repeat", "bad rows"} <= set(counts["checks"])
        assert f"{counts['images']:,}" in ran.out
    assert set(ran.run["surfaces"][-1]["checks"]) >= {"tokens", "limits", "rollout"}
    # Two folders on one drive are not two drives.
    aside = ran.run["surfaces"][1]["not_applicable"]
    assert any("second --scratch" in why for why in aside) == (not DRIVE)
    assert f"imported from {ROOT / 'conformance'}" in ran.out
    assert [path.name for path in work.iterdir()] == ["result.json"]
    assert not list(scratch.iterdir())


def test_drive_paths_run_on_windows_and_are_counted_elsewhere(tmp_path):
    ran = run(tmp_path, "windows-drive-paths", "windows-drive-uris", "-k", "loader")
    [loader] = ran.run["surfaces"]
    assert (ran.code, loader["laws"]["cases"]) == (0, 6 if sys.platform == "win32" else 3)
    assert sum(loader["not_applicable"].values()) == 6 - loader["laws"]["cases"]


def test_verdicts_do_not_depend_on_the_number_of_workers_and_do_on_the_seed(tmp_path):
    chosen = ("-k", "loader and (test_law_rows or test_law_form or test_law_pixels)")
    one = verdicts(run(tmp_path, *chosen))
    assert verdicts(run(tmp_path, *chosen, "--jobs", "2", start=program)) == one
    assert verdicts(run(tmp_path, *chosen, "--seed", "5", CI="true")) != one


def test_deep_draws_a_seed_and_keeps_to_a_budget(tmp_path):
    ran = run(tmp_path, "--profile", "deep", "--budget", "15", "-k", "resizer and test_law_repeat")
    assert ran.code == 0, ran
    assert f"seed {ran.run['seeds'][0]}" in ran.err
    assert ran.run["seeds"] != [0]
    assert ran.run["images_checked"] > 0


def test_a_budget_that_is_used_up_still_does_all_that_ci_does(tmp_path):
    chosen = "-k", "loader and (test_law_rows or test_law_repeat)"
    ci = verdicts(run(tmp_path, *chosen))
    assert verdicts(run(tmp_path, *chosen, "--profile", "deep", "--budget", "0.001")) == ci


def test_scratch_space_holds_one_scenario_at_a_time(tmp_path):
    staged = 'len([each for each in Path.cwd().parent.iterdir() if each.name[0] == "s"])'
    break_reference(tmp_path, "    samples = []", f"    assert {staged} == 1\n    samples = []")
    ran = run(tmp_path, "-k", "dataset and test_law")
    assert ran.code == 0, ran


def test_the_result_claims_no_more_time_than_has_passed(tmp_path):
    start = time.time()
    ran = run(tmp_path, "-k", "loader and control", start=program)
    seconds = ran.run["seconds"]
    assert seconds["import"] + seconds["framework"] < seconds["total"] < time.time() - start


def test_pytest_gives_the_same_verdicts(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--target", "reference"]
    done = execute(ROOT, [*command, "-k", "resizer and sweep"])
    ours = run(tmp_path, "-k", "resizer and sweep")
    assert done.code == 0, done
    assert f"{ours.run['images_checked']:,} images compared" in done.out
    assert execute(ROOT, [*command[:-1], "nothing"]).code == 2


@pytest.mark.parametrize("option", ["--save", "--scratch", "--known"])
def test_pytest_takes_a_path_that_exists(tmp_path, option):
    clone = tmp_path / "clone"
    break_reference(clone, "STEP", "STEP")  # only to copy the package
    for name in ("conftest.py", "pyproject.toml"):
        write(clone / name, (ROOT / name).read_text(encoding="utf-8"))
    write(clone / "place" / "known.toml", "format = 1")
    path = "place/known.toml" if option == "--known" else "place"
    chosen = "--target", "reference", "-k", "loader and control"
    assert "1 passed" in pytest_in(clone, *chosen, option, path).out
    # pytest looks for its settings beside a path outside the clone, and never reads ours.
    (clone / "place").rename(tmp_path / "place")
    assert "1 passed" in pytest_in(clone, *chosen, f"{option}={tmp_path / path}").out


def test_a_surface_on_which_a_plain_image_fails_is_one_failure(tmp_path):
    break_reference(tmp_path, "image = load(source)", "image = load(source).transpose(0)")
    suite = "-p", "pixelproof.laws.plugin", "--target", "reference", "-k"
    for chosen in ("resizer", "resizer and test_law"):
        ran = pytest_in(tmp_path, *suite, chosen)
        assert (ran.code, " 1 failed, " in ran.out, " passed" in ran.out) == (1, True, False), ran
        assert "even a plain image fails" in ran.out


def test_the_host_cannot_reach_us(tmp_path):
    for name in ("conftest.py", "conformance/__init__.py", "cases/conftest.py", "plug.py"):
        write(tmp_path / name, "raise SystemExit('the host was imported')")
    write(tmp_path / "cases" / "broken.toml", "not toml")
    write(tmp_path / "pytest.ini", "[pytest]\naddopts = --no-such-option\nfilterwarnings = error")
    ran = run(
        tmp_path,
        "windows-drive-uris",
        "-k",
        "loader",
        start=program,
        PYTEST_ADDOPTS="--nope",
        PYTEST_PLUGINS="plug",
    )
    assert ran.code == 0, ran


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--target", "vrel"], ["unknown target 'vrel'", "verl"]),
        (["--target", "no.such:THING"], ["No module named 'no'"]),
        (["--target", "json:dumps"], ["not a pixelproof.Target"]),
        (["--target", "reference", "nowhere.toml"], ["nowhere.toml", "no such file"]),
        (["--target", "reference", "--json", "."], ["cannot be written"]),
        (["--target", "reference", "--html", "mine.toml/page.html"], ["cannot be written"]),
        (["--target", "reference", "--save", "mine.toml"], ["not a folder"]),
        (["--target", "reference", "mine.toml", "--json", "mine.toml"], ["already an input"]),
        (["--target", "reference", "--scratch", "nowhere"], ["cannot stage"]),
        (["--target", "reference", "--budget", "5"], ["--profile deep"]),
    ],
)
def test_a_usage_error_comes_before_the_run(tmp_path, arguments, words):
    case_file(tmp_path)
    ran = pixelproof(tmp_path, "run", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert all(word in ran.err for word in words), ran


def test_a_framework_that_cannot_be_imported_is_an_error(tmp_path):
    write(tmp_path / "copy" / "unirl" / "__init__.py", "import a_missing_dependency")
    ran = run(tmp_path, "--profile", "quick", target="unirl")
    assert ran.code == 2
    assert "No module named 'a_missing_dependency'" in ran.out
    assert "pixelproof[unirl]" in ran.out


def test_judging_nothing_is_an_error(tmp_path):
    assert run(tmp_path, "-k", "no_such_test").code == 2
    ran = run(tmp_path, case_file(tmp_path, 'rows = [{ images = [{ form = "hf-bytes" }] }]'))
    assert ran.code == 2
    assert "nothing was judged: the hf-bytes form is not claimed here" in ran.out


def test_a_console_that_is_not_utf_8(tmp_path):
    scenario = (
        'rows = [{ images = [{ name = "中 🙂.png", form = "uri-raw", decoys = ["escaped"] }] }]'
    )
    case = case_file(tmp_path, scenario, '["🙂"]')
    for encoding in ("cp1252", "gbk"):
        ran = run(tmp_path, case, start=program, PYTHONIOENCODING=encoding)
        assert "no surface '\\U0001f642'" in ran.err


def test_two_runs_at_once(tmp_path):
    command = [
        *COMMAND,
        "run",
        "--target",
        "reference",
        "-k",
        "resizer and sweep",
        "--json",
        "result.json",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    both = [
        subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path), **pipes) for _ in "ab"
    ]
    tallies = [each.communicate()[0].split(b" compared")[0].rsplit(b";")[-1] for each in both]
    assert [each.returncode for each in both] == [0, 0]
    assert tallies[0] == tallies[1]
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["report", ROOT / "tests/format-1"]])
def test_light_commands_import_nothing_heavy(tmp_path, arguments):
    ran = execute(tmp_path, [sys.executable, "-X", "importtime", "-m", "pixelproof", *arguments])
    imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert ran.code == 0
    assert "pixelproof.cli" in imported
    assert not imported & {"torch", "transformers", "pytest", "hypothesis", "pyarrow"}
