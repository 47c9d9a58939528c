"""Odd folders, full disks, pauses and closed pipes change no verdict and leave no mess."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from pixelproof.api.errors import UsageError
from pixelproof.cli import main
from pixelproof.runner import scratch
from tests.support import (
    COMMAND,
    break_reference,
    case_file,
    environment,
    execute,
    program,
    run,
    write,
)

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals or devices")
RESIZING = "image = load(source)"
CONTROL = "-k", "resizer and control"


def in_resizer(folder, *lines):
    """Make the reference's resizer run these lines first."""
    start = "import os, signal, subprocess, sys, time"
    break_reference(folder, RESIZING, "\n    ".join([start, *lines, RESIZING]))


def start(folder, *arguments, **options):
    command = [*COMMAND, "run", "--target", "reference", "--json", "r.json", *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
    return psutil.Popen(command, cwd=folder, env=environment(folder), **pipes)


def pid_in(file, process):
    while not (file.exists() and file.read_text(encoding="utf-8")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    return int(file.read_text(encoding="utf-8"))


def noting(file, pid="os.getpid()"):
    return f"Path({str(file)!r}).write_text(str({pid}))"


def ends(pid):
    for _ in range(600):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.1)
    psutil.Process(pid).kill()
    return False


def result_in(folder):
    return json.loads((folder / "r.json").read_bytes())["runs"][0]


@pytest.mark.parametrize("name", ["John Smith", "job[1]50%20临时"])
def test_an_odd_temporary_folder_is_no_part_of_a_scenario(tmp_path, name):
    odd = tmp_path / name
    odd.mkdir()
    in_resizer(tmp_path, r'assert re.fullmatch(r"(?a)[\w.~:/\\-]+", source), source')
    ran = run(tmp_path, *CONTROL, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(odd)))
    assert ran.code == 0, ran
    assert not list(odd.iterdir())


def test_without_a_plain_folder_the_error_names_scratch(tmp_path, monkeypatch):
    odd = tmp_path / "a+[1]"
    odd.mkdir()
    monkeypatch.setattr(scratch, "_plain_path", lambda folder: None)
    with pytest.raises(UsageError, match="give --scratch a folder"):
        scratch.make_scratch([str(odd)])


def test_two_folders_on_one_drive_count_as_one(tmp_path):
    made = scratch.make_scratch([str(tmp_path), str(tmp_path.parent)])
    scratch.remove_scratch(made)
    assert len(made) == 1


@posix
def test_a_long_temporary_folder_still_holds_a_socket(tmp_path):
    long = tmp_path / ("x" * 90)
    long.mkdir()
    listening = '__import__("multiprocessing.connection").connection.Listener().close()'
    in_resizer(tmp_path, listening, noting(tmp_path / "used", 'os.environ["TMPDIR"]'))
    ran = run(tmp_path, *CONTROL, TMPDIR=str(long))
    assert ran.code == 0, ran
    assert not Path((tmp_path / "used").read_text(encoding="utf-8")).exists()


def test_a_full_disk_is_one_line_before_the_run(tmp_path, monkeypatch, capsys):
    usage = shutil.disk_usage(tmp_path)._replace(free=65_536)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    assert main(["run", "--target", "reference", "--scratch", str(tmp_path)]) == 2
    assert capsys.readouterr().err.splitlines()[-1].endswith("name another with --scratch")
    assert not list(tmp_path.iterdir())


def test_a_disk_that_fills_under_the_framework_is_no_finding(tmp_path):
    in_resizer(tmp_path, "if load(source).width != 56: raise OSError(28, os.strerror(28))")
    ran = run(tmp_path, "-k", "sweep_sizes and not loader", "--write-known", "known.toml")
    assert (ran.code, ran.findings("new")) == (2, []), ran
    [error] = ran.run["errors"]
    assert "the disk is full" in error
    assert "defects" not in (tmp_path / "known.toml").read_text(encoding="utf-8")


@posix
def test_a_write_of_ours_that_falls_short_is_no_finding(tmp_path):
    limited = "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); from pixelproof.cli import main; sys.exit(main())"
    command = [sys.executable, "-B", "-c", limited, "run", "--target", "reference", *CONTROL]
    ran = execute(tmp_path, command, PYTHONDONTWRITEBYTECODE="1")
    assert (ran.code, "the disk is full" in ran.out, "NEW" in ran.out) == (2, True, False), ran


@posix
@pytest.mark.parametrize("paused", ["all", "the worker"])
def test_a_pause_is_no_hang(tmp_path, paused):
    go = tmp_path / "go"
    in_resizer(
        tmp_path,
        noting(tmp_path / "pid"),
        f"while not Path({str(go)!r}).exists(): time.sleep(0.01)",
    )
    process = start(tmp_path, *CONTROL, "--timeout", "1")  # a first call gets four times that
    worker = psutil.Process(pid_in(tmp_path / "pid", process))
    stopped = [process, worker] if paused == "all" else [worker]
    for each in stopped:
        each.suspend()
    time.sleep(4.5)
    for each in stopped:
        each.resume()
    go.touch()
    process.communicate()
    assert (process.returncode, result_in(tmp_path)["findings"]) == (0, [])


@pytest.mark.parametrize("ending", ["pass", '__import__("faulthandler")._sigsegv()'])
def test_a_frameworks_child_is_ended(tmp_path, ending):
    sleeper = '[sys.executable, "-c", "import time; time.sleep(600)"]'
    child = f"subprocess.Popen({sleeper}, start_new_session=True).pid"
    in_resizer(tmp_path, noting(tmp_path / "pid", child), ending)
    run(tmp_path, case_file(tmp_path, surfaces='["resizer"]'), "-k", "test_case")
    assert ends(int((tmp_path / "pid").read_text(encoding="utf-8")))


def test_a_worker_that_holds_the_gil_does_not_outlive_us(tmp_path):
    in_resizer(tmp_path, noting(tmp_path / "pid"), 're.match("(a+)+b", "a" * 99)')
    (tmp_path / "scratch").mkdir()
    process = start(tmp_path, *CONTROL, "--scratch", "scratch")
    worker = pid_in(tmp_path / "pid", process)
    process.kill()
    process.communicate()
    assert ends(worker)


def test_a_segfault_gives_the_same_findings_with_two_jobs_and_nothing_is_left(tmp_path):
    in_resizer(tmp_path, '__import__("faulthandler")._sigsegv()')
    (tmp_path / "temporary").mkdir()
    folders = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path / "temporary"))
    chosen = "-k", "resizer and (control or sweep or test_law)"
    one, two = (
        run(tmp_path, *chosen, "--jobs", jobs, start=program, **folders).run["surfaces"]
        for jobs in "12"
    )
    assert one == two
    assert any("even a plain image fails" in why for why in one[0]["not_applicable"])
    assert not list((tmp_path / "temporary").iterdir())


@posix
def test_a_closed_terminal_still_gets_the_report(tmp_path):
    in_resizer(tmp_path, noting(tmp_path / "pid"), "time.sleep(600)")
    (tmp_path / "scratch").mkdir()
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would pass its own on
    process = start(tmp_path, *CONTROL, "--scratch", "scratch")
    signal.signal(signal.SIGHUP, before)
    pid_in(tmp_path / "pid", process)
    process.stdout.close()
    process.stderr.close()
    process.send_signal(signal.SIGHUP)
    assert (process.wait(), result_in(tmp_path)["complete"]) == (2, False)
    process.stdin.close()
    assert not list((tmp_path / "scratch").iterdir())


@posix
def test_a_report_to_standard_output_is_appended(tmp_path):
    log = write(tmp_path / "build.log", "earlier\n")
    with log.open("ab") as file:
        start(tmp_path, *CONTROL, "--markdown", "/dev/stdout", stdout=file).communicate()
    assert log.read_text(encoding="utf-8").startswith("earlier\n# pixelproof")


def test_a_reader_that_has_seen_enough(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(tmp_path, *CONTROL, stdout=writing, stderr=writing)
    os.close(writing)
    process.communicate()
    assert (process.returncode, result_in(tmp_path)["complete"]) == (0, True)


@posix
@pytest.mark.parametrize("redirect", [">&- 2>&-", "2</dev/null"])
def test_output_that_goes_nowhere(tmp_path, redirect):
    command = [*COMMAND, "run", "--target", "reference", *CONTROL, "--json", "r.json"]
    ran = execute(tmp_path, ["sh", "-c", f'"$@" {redirect}', "sh", *command])
    assert (ran.code, result_in(tmp_path)["complete"]) == (0, True), ran


def test_an_image_far_larger_than_the_input_is_not_compared(tmp_path):
    in_resizer(tmp_path, 'return Image.new("RGB", (3000, 2000))')
    ran = run(tmp_path, *CONTROL)
    assert (ran.code, "3000x2000, which is too large to compare" in ran.out) == (1, True), ran


@pytest.mark.parametrize("target", ["reference", "pixelproof.frameworks.reference.library:TARGET"])
def test_an_import_that_hangs(tmp_path, monkeypatch, target):
    break_reference(tmp_path, "STEP = 28", '__import__("time").sleep(600)')
    monkeypatch.setattr("pixelproof.runner.connection._LEAST_SET_UP", 1)
    ran = run(tmp_path, "--timeout", "0.3", target=target)
    assert (ran.code, (ran.out + ran.err).count("Timeout: no answer within 3 s")) == (2, 1), ran


def test_a_mistake_in_writing_the_data_is_not_the_frameworks_crash(tmp_path):
    target = tmp_path / "copy" / "pixelproof" / "frameworks" / "reference" / "__init__.py"
    break_reference(tmp_path, "STEP = 28", "STEP = 28")
    write(target, target.read_text(encoding="utf-8").replace('"id": row.id', '"id": {row.id}'))
    ran = run(tmp_path, "-k", "dataset and control")
    assert (ran.code, ran.run["findings"]) == (2, []), ran
    assert "the data files cannot be written" in ran.out
