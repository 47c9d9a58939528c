"""A framework that hangs or dies, and a user who has had enough."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

from pixelproof.worker.failures import failure_of
from tests.support import COMMAND, break_reference, case_file, environment, replay, run

RESIZING = "image = load(source)"
ENDINGS = {
    "hang": ("hang", '__import__("time").sleep(600)', "no answer within"),
    "segfault": ("crash", '__import__("faulthandler")._sigsegv()', "the worker ended"),
    "sys.exit": ("crash", '__import__("sys").exit(3)', "SystemExit: 3"),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_the_input_is_named_and_the_run_goes_on(tmp_path, name):
    kind, ending, words = ENDINGS[name]
    break_reference(tmp_path, RESIZING, f"{RESIZING}; image.size == (1, 1) and {ending}")
    ran = run(tmp_path, "-k", "sweep_sizes", "--timeout", "3", "--junit", "junit.xml")
    finding = ran.findings("new")[0]
    assert (ran.code, finding["surface"], finding["kind"]) == (1, "resizer", kind), ran
    assert words in finding["message"]
    assert [1, 1] in [
        image.get("size") for row in finding["scenario"]["rows"] for image in row["images"]
    ]
    assert all(each["images"] for each in ran.run["surfaces"] if each["name"] != "resizer")
    assert ran.run["complete"]
    assert " --timeout 3" in finding["replay"]
    assert (tmp_path / "junit.xml").exists()


def test_the_scenarios_that_wait_behind_a_death_are_left_out(tmp_path):
    break_reference(tmp_path, RESIZING, f"{RESIZING}; image.size == (1, 1) and os._exit(3)")
    ran = run(tmp_path, "-k", "resizer and sweep_sizes", "-v")
    assert [each["count"] for each in ran.findings("new")] == [1], ran
    assert "after a hang or a death" in ran.out


def ending_once(folder, ending):
    """Python that ends the first call on a 1x1 image, in whichever process that comes."""
    mark = f"Path({str(folder / 'ended')!r})"
    return f"image.size == (1, 1) and not {mark}.exists() and ({mark}.touch() or {ending})"


@pytest.mark.parametrize("name", ENDINGS)
def test_a_hang_or_a_death_that_does_not_come_again_is_advisory(tmp_path, name):
    kind, ending, _ = ENDINGS[name]
    break_reference(tmp_path, RESIZING, f"{RESIZING}; {ending_once(tmp_path, ending)}")
    ran = run(tmp_path, "-k", "resizer and sweep_sizes", "--timeout", "5")
    [finding] = ran.run["findings"]
    assert (ran.code, finding["kind"], finding["status"]) == (0, kind, "advisory"), ran
    assert "not again in a new worker" in finding["reason"]
    assert not any("hang or a death" in why for why in ran.run["surfaces"][0]["not_applicable"])


def test_a_death_that_needs_earlier_calls_is_new_and_says_so(tmp_path):
    leak = 'load.sizes = {*getattr(load, "sizes", ()), image.size}; {(1, 1), (3840, 2160)} <= load.sizes and os._exit(3)'
    break_reference(tmp_path, RESIZING, f"{RESIZING}; {leak}")
    ran = run(tmp_path, "-k", "resizer and (sweep_sizes or sweep_huge)")
    [finding] = ran.findings("new")
    assert (ran.code, "depends on earlier calls" in finding["advice"]) == (1, True), ran
    assert replay(tmp_path, finding).code == 1


def test_a_generator_of_ours_does_not_disguise_a_stop_iteration():
    def call(job):
        yield next(iter(job))

    with pytest.raises(RuntimeError) as raised:
        list(call([]))
    assert failure_of(raised.value).summary == "StopIteration: "


def test_a_moved_entry_point_is_named(tmp_path):
    break_reference(tmp_path, "def load_for_patches", "def load_patches")
    ran = run(tmp_path, "-k", "control")
    assert ran.code == 2
    assert "cannot import name 'load_for_patches'" in ran.out
    assert [each["name"] for each in ran.run["surfaces"] if not each["images"]] == ["resizer"]
    assert ran.out.endswith("; NOT RUN resizer\n")


def test_noise_is_held_back_and_an_open_file_is_cleaned_up(tmp_path):
    hoard = 'print("chatter"); os.write(1, b"chatter"); globals()[path] = open(base / path, "rb")'
    break_reference(tmp_path, "    return (base / path)", f"    {hoard}\n    return (base / path)")
    (tmp_path / "scratch").mkdir()
    ran = run(tmp_path, case_file(tmp_path), "--scratch", "scratch")
    assert ran.code == 0, ran
    assert "chatter" not in ran.out + ran.err
    assert not list((tmp_path / "scratch").iterdir())


# A console event cannot be sent to a process without a console, so there it raises its own.
INTERRUPTED_FROM_WITHIN = """
import _thread, os, sys, threading, time
from pixelproof.cli import main
def press():
    while not os.path.exists("press"):
        time.sleep(0.1)
    _thread.interrupt_main()
threading.Thread(target=press, daemon=True).start()
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def ctrl_c_is_heard():
    """A shell's background job ignores SIGINT, and so would every process that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


# Of the sweep's files only one has 17 rows, and only shrinking it makes one of 5 to 16.
WHILE_SHRINKING = (
    "        samples +=",
    "        if 4 < len(records) < 17: {stall}\n        del records[16:]\n        samples +=",
    "dataset and sweep_sizes",
)
IN_THE_CONTROL = RESIZING, "{stall}; " + RESIZING, "control"


@pytest.mark.parametrize(
    ("jobs", "moment"),
    [("1", IN_THE_CONTROL), ("2", IN_THE_CONTROL), ("1", WHILE_SHRINKING)],
    ids=["alone", "with two jobs", "while shrinking"],
)
@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_ctrl_c_leaves_only_an_incomplete_result(tmp_path, jobs, moment):
    line, slip, chosen = moment
    reached = tmp_path / "reached"
    stall = f'Path({str(reached)!r}).touch(); __import__("time").sleep(600)'
    break_reference(tmp_path, line, slip.format(stall=stall))
    (tmp_path / "scratch").mkdir()
    start = [sys.executable, "-c", INTERRUPTED_FROM_WITHIN] if sys.platform == "win32" else COMMAND
    arguments = [
        "run",
        "--target",
        "reference",
        "-k",
        chosen,
        "--scratch",
        "scratch",
        "--json",
        "r.json",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = psutil.Popen(
        [*start, *arguments, "--jobs", jobs], cwd=tmp_path, env=environment(tmp_path), **pipes
    )
    while not reached.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    family = process.children(recursive=True)
    (tmp_path / "press").touch() if sys.platform == "win32" else process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=100)
    assert process.returncode == 2
    assert b"INCOMPLETE" in out
    assert json.loads((tmp_path / "r.json").read_bytes())["runs"][0]["complete"] is False
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert not list((tmp_path / "scratch").iterdir())


FROM_A_LOADER = """Caught TypeError in DataLoader worker process 0.
Original Traceback (most recent call last):
  File "dataset.py", line {line}, in __getitem__
    return len(images)
TypeError: object of type 'NoneType' has no len()
"""


def test_an_error_from_a_loaders_worker_keeps_its_own_line_and_words():
    one, other = (failure_of(TypeError(FROM_A_LOADER.format(line=line))) for line in (7, 9))
    assert (one.raised[0].site, other.raised[0].site) == ("dataset.py:7", "dataset.py:9")
    assert one.summary == "TypeError: object of type 'NoneType' has no len()"
