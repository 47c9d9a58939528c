"""The Action's own scripts, run by bash as a runner would run them."""

import json
import re
import shlex
import signal
import subprocess
import sys
import textwrap

import pytest

from tests.repositories import FLIPS_TALL, FLIPS_WIDE, SPEC, commit, git, needs_git
from tests.support import ROOT, break_reference, environment, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs the bash of a runner")

ACTION = (ROOT / "action.yml").read_text(encoding="utf-8")
DEFAULTS = dict(re.findall(r'^  (\w+):\n.*\n    default: "?(.*?)"?$', ACTION, re.M))
STEPS = dict(step.split("\n", 1) for step in ACTION.split("\n    - name: ")[1:])
REPORTS = {"index.html", "junit.xml", "result.json", "summary.md"}


def script_of(step):
    return textwrap.dedent(step.partition("      run: |\n")[2]) + "\n"


def start(folder, name, inputs, **variables):
    """Start one step, with the variables that it makes of the inputs."""
    inputs = DEFAULTS | {"python": sys.executable} | inputs
    passed = re.findall(r"^ +([A-Z]+): \$\{\{ inputs\.(\w+) \}\}$", STEPS[name], re.M)
    runner = {
        "RUNNER_OS": "Linux",
        "RUNNER_TEMP": str(folder),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_JOB": "check",
        "GITHUB_RUN_ATTEMPT": "1",
        "GITHUB_EVENT_PATH": str(folder / "event.json") if (folder / "event.json").exists() else "",
        "GITHUB_OUTPUT": "outputs",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    return subprocess.Popen(
        ["/bin/bash", "-eo", "pipefail", write(folder / "step.sh", script_of(STEPS[name]))],
        cwd=folder,
        env=environment(folder, **runner | variables, **{key: inputs[of] for key, of in passed}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def use(folder, **inputs):
    """Run the scripts in turn, but for the installation. Return the first failure and the log."""
    code, log = 0, ""
    for name, step in STEPS.items():
        if "run: |" in step and "pip" not in step and (not code or "if: always()" in step):
            process = start(folder, name, inputs)
            log += process.communicate()[0]
            code = code or process.returncode
    return code, log


def summary(folder):
    return (folder / "summary").read_text(encoding="utf-8")


def kept(folder):
    return {path.name for path in folder.glob("pixelproof-reports/*")}


def program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return str(path)


def test_a_failing_run_still_writes_the_summary_and_the_reports(tmp_path):
    break_reference(tmp_path, "image.resize(size,", "image.resize(size[::-1],")
    code, log = use(tmp_path, target="reference", args="-k 'resizer and sweep_sizes'")
    assert code == 1, log
    assert "resized" in summary(tmp_path)
    assert kept(tmp_path) == {"cases", *REPORTS}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ('-k "sft and not control" --strict', ["-k", "sft and not control", "--strict"]),
        ("-k 'a \"b\"'\r\n\t--seed 3\n", ["-k", 'a "b"', "--seed", "3"]),
        (r'D:\a\new --save="C:\a b\" \\host\x', [r"D:\a\new", "--save=C:\\a b\\", r"\\host\x"]),
        (
            "$HOME `id` $(id) ; * ~ #1 '' 图",
            [*["$HOME", "`id`", "$(id)", ";", "*", "~", "#1"], "", "图"],
        ),
    ],
)
def test_further_arguments_arrive_as_they_were_written(tmp_path, args, words):
    write(tmp_path / "copy/pixelproof/__init__.py", "")
    write(tmp_path / "copy/pixelproof/__main__.py", "import json, sys; print(json.dumps(sys.argv))")
    usual, given = (json.loads(use(tmp_path, args=each)[1]) for each in ("", args))
    assert given == usual + words


def pull_request(folder, *lines):
    """Check out one commit of a pull request, as a runner does: its merge into a faulty branch."""
    origin = folder / "origin"
    older = commit(origin)
    commit(origin, FLIPS_WIDE)
    git(origin, "switch", "--create", "change")
    head = commit(origin, FLIPS_WIDE, *lines)
    git(origin, "switch", "main")
    git(origin, "merge", "--no-ff", "--no-edit", "change")
    git(origin, "config", "uploadpack.allowAnySHA1InWant", "true")
    git(folder, "clone", "--depth=1", origin.as_uri(), "copy")
    event = {"pull_request": {"base": {"sha": older}, "head": {"sha": head}}}
    write(folder / "event.json", json.dumps(event))


@needs_git
@pytest.mark.parametrize(
    ("line", "base", "expected"), [("pass", "", 0), (FLIPS_TALL, "", 1), ("pass", "none", 1)]
)
def test_a_pull_request_is_red_only_for_its_own_change(tmp_path, line, base, expected):
    pull_request(tmp_path, line)
    code, log = use(tmp_path, target=SPEC, base=base, args="-k sweep_sizes")
    assert code == expected, log
    assert ("INHERITED" in summary(tmp_path)) == (base != "none")


@needs_git
def test_a_base_that_cannot_be_fetched_is_a_warning_and_excuses_nothing(tmp_path):
    pull_request(tmp_path)
    git(tmp_path / "copy", "remote", "remove", "origin")
    code, log = use(tmp_path, target=SPEC, args="-k sweep_sizes")
    assert (code, "::warning::pixelproof: the base" in log) == (1, True), log


def test_an_open_quote_is_an_error(tmp_path):
    code, log = use(tmp_path, args='-k "sft')
    assert (code, log.count("\n")) == (2, 1)
    assert log.startswith("::error::pixelproof: the input args opens a quote")


def test_no_expression_is_pasted_into_a_script():
    assert not [name for name, step in STEPS.items() if "${{" in script_of(step)]


def test_each_use_has_an_artifact_of_its_own(tmp_path):
    for _ in range(3):  # a runner gives the legs of a matrix the same variables, too
        start(tmp_path, "Prepare the reports", {}).communicate()
    names = (tmp_path / "outputs").read_text(encoding="utf-8").splitlines()
    assert len(set(names)) == 3
    assert all(re.fullmatch(r"artifact=pixelproof-check-Linux-1-\w{12}", name) for name in names)
    assert "inputs.artifact || steps.prepare.outputs.artifact" in STEPS["Keep the reports"]


@pytest.mark.parametrize("python", [".venv/bin/python", "", ".", "true", "a\n::warning::b"])
def test_a_wrong_interpreter_is_named_and_brings_back_no_earlier_report(tmp_path, python):
    write(tmp_path / "pixelproof-reports" / "summary.md", "of an earlier use")
    code, log = use(tmp_path, python=python)
    shown = python.replace("\n", " ")
    [command] = re.findall("^::.*", log, re.M)
    assert code == 2
    assert command.startswith(f"::error::pixelproof: the input python, '{shown}', does not start")
    assert "left no summary" in summary(tmp_path)
    assert not kept(tmp_path)


def test_an_old_interpreter_is_named(tmp_path):
    old = f'exec {shlex.quote(sys.executable)} -c "import sys; sys.version_info = 3, 9; $2"'
    code, log = use(tmp_path, python=program(tmp_path / "old", old))
    assert code == 2
    assert "is older than Python 3.10" in log


def test_without_pip_it_takes_uv_or_says_that_there_is_none(tmp_path):
    def install():
        process = start(tmp_path, "Install pixelproof", {"python": "false"}, PATH=str(tmp_path))
        return process.communicate()[0], process.returncode

    log, code = install()
    assert code == 2
    assert "has no pip, and uv is not on the PATH" in log
    program(tmp_path / "uv", 'echo "$@"')
    assert install() == (f"pip install --quiet --python false {ROOT}\n", 0)


@pytest.mark.parametrize("cancel", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_job_has_its_reports_and_its_summary(tmp_path, cancel):
    # The loader signals the step's own process, and that alone, in the middle of a call.
    cancelling = f"import os, time; os.kill(int(open({str(tmp_path / 'pid')!r}).read()), {cancel:d}); time.sleep(60)"
    break_reference(tmp_path, "image.resize(size,", f"exec({cancelling!r}) or image.resize(size,")
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # `pytest &` ignores it
    step = start(tmp_path, "Run pixelproof", {"target": "reference", "args": "-k resizer"})
    signal.signal(signal.SIGINT, usual)
    write(tmp_path / "pid", str(step.pid))
    log = step.communicate()[0]
    assert step.returncode == 2, log
    assert kept(tmp_path) == REPORTS
    assert all("if: always()" in STEPS[name] for name in ("Write the summary", "Keep the reports"))
    start(tmp_path, "Write the summary", {}).communicate()
    assert "incomplete" in summary(tmp_path).lower()


def test_the_workflow_and_the_action_use_one_version_of_each_action():
    workflow = (ROOT / ".github/workflows/ci.yml").read_text(encoding="utf-8")
    used = set(re.findall(r"uses: (\S+)@(\S+)", ACTION + workflow))
    assert len(used) == len(dict(used))
