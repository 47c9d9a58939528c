"""What the worker makes of a call's answer."""

import re

import numpy as np
import pytest
from PIL import Image

from pixelproof import Job, Returned, attempt
from pixelproof.api.errors import UsageError
from pixelproof.worker import failures
from pixelproof.worker.client import Worker
from pixelproof.worker.observe import observe_job
from tests.support import write


@pytest.fixture
def job(tmp_path):
    empty = {"rows": [], "shards": [], "steps": [], "files": {}, "decoy_files": {}, "served": {}}
    plain = {"encoding": "utf-8", "newline": "\n", "legacy_locale": False, "watch_inputs": False}
    return Job(folder=str(tmp_path), **empty, **plain)


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.broadcast_to(np.uint8(0), (9_000, 10_000, 3)),
        lambda: Image.new("1", (10_000, 9_000)),
    ],
    ids=["array", "image"],
)
def test_an_image_too_large_to_compare_fails_the_call_with_its_size(job, make):
    observation = observe_job(lambda _: [Returned(0, [make()])], job)
    assert "an image of 10000x9000, which is too large" in observation.failure.summary


def full_disk(*_):
    raise UsageError("the disk is full")


@pytest.mark.parametrize(
    "call",
    [
        full_disk,
        lambda _: [attempt(0, full_disk)],
        lambda _: [Returned(0, error=UsageError("the disk is full"))],
    ],
    ids=["in the call", "in an attempt", "caught by the surface"],
)
def test_our_own_error_is_no_crash_of_the_framework(job, call):
    with pytest.raises(UsageError, match="the disk is full"):
        observe_job(call, job)


def test_only_the_workers_own_cache_is_emptied(tmp_path, job, monkeypatch):
    own, users = (write(tmp_path / name / "cache" / "a.arrow", "") for name in ("worker", "user"))
    monkeypatch.setenv("HF_DATASETS_CACHE", str(users.parent))
    observe_job(lambda _: [], job)
    worker = Worker(tmp_path / "worker", {"HF_DATASETS_CACHE": str(users.parent)})
    try:
        assert worker.ask(60, abs, -1)[0] == 1
    finally:
        worker.close()
    assert (own.exists(), users.exists()) == (False, True)


def test_a_traceback_has_the_frameworks_frames_and_the_one_that_raised(job, monkeypatch):
    source = "def load(library):\n    return library(20)"
    framework = {}
    exec(compile(source, "/framework/loader.py", "exec"), framework)
    monkeypatch.setattr(failures, "FRAMEWORK_FOLDERS", ["/framework"])

    def library(depth):
        return library(depth - 1) if depth else {}["images"]

    text = observe_job(lambda _: framework["load"](library), job).failure.traceback
    assert re.findall(r", in (\S+)", text) == ["load", "library"]
