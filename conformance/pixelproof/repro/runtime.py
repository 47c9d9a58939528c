"""The parts of a standalone script that no target provides. `slicing` copies them into it.

What is right is for the judge's own functions to say. These only apply them, and raise at the
first fault.
"""

import faulthandler
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixelproof.judge.agreement import PassedImage, PassedImages, disagreements
from pixelproof.judge.pixels import has_better_rival, is_copy, match, spell_size
from pixelproof.judge.rollout import check_request
from pixelproof.judge.tokens import check_tensors
from pixelproof.judge.truth import TrueImage
from pixelproof.model.job import Call, Job
from pixelproof.model.observation import ObservedRow
from pixelproof.model.resize import Resize
from pixelproof.worker.client import OFFLINE, environment
from pixelproof.worker.observe import observed_row

INSIDE = "--in-this-process"  # the argument with which a script runs its case where it is
Rows = list[tuple[int, ObservedRow]]  # each with its id
Images = dict[int, list[TrueImage]]  # by row


def run_apart(script: str) -> None:
    """Run a script's case in a process and a folder of its own, and remove that folder."""
    with tempfile.TemporaryDirectory() as home:
        variables = environment(Path(home)) | OFFLINE
        variables |= dict.fromkeys(("HF_HOME", "XDG_CACHE_HOME"), home)
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
        variables["PYTHONOPTIMIZE"] = ""  # or no assertion would run
        command = [sys.executable, str(Path(script).absolute()), INSIDE]
        code = subprocess.run(command, cwd=home, env=variables).returncode
        # A framework that calls exit(0) has not passed.
        if code or not Path(home, "passed").exists():
            raise AssertionError(f"the case failed with the exit code {code}; see its output")


def store(name: str, content: bytes) -> None:
    """Write a file, unless another has taken its name."""
    with suppress(FileExistsError, NotADirectoryError):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with Path(name).open("xb") as file:
            file.write(content)


def check_rows(call: Call, job: Job, order: list[int], ordered: bool, seconds: float) -> Rows:
    """Make the call, and assert that the rows of `order` come back."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        rows = [observed_row(each) for each in call(job)]
    finally:
        faulthandler.cancel_dump_traceback_later()
    assert len(rows) == len(order), f"expected {len(order)} rows; got {len(rows)}"
    ids = [due if row.id is None else row.id for due, row in zip(order, rows, strict=True)]
    is_right = ids == order if ordered else sorted(ids) == sorted(order)
    assert is_right, f"expected the rows {order}; got {ids}"
    return list(zip(ids, rows, strict=True))


def check_contents(rows: Rows, given: dict[int, Any], truth: Images) -> PassedImages:
    """Assert that each row has its own text, reward and pixels."""
    passed, mates = {}, [image for images in truth.values() for image in images]
    for number, row in rows:
        assert not row.dropped, f"row {number} is flagged for dropping"
        assert not row.mutation, f"row {number}: {row.mutation}"
        assert row.text in (None, given[number].text), f"row {number} has the text {row.text!r}"
        assert row.reward in (None, given[number].reward), f"row {number}: reward {row.reward}"
        assert len(row.images) == len(truth[number]), f"row {number} has {len(row.images)} images"
        assert not row.clips, f"row {number} has a clip that it was not given"
        for at, (image, pixels) in enumerate(zip(truth[number], row.images, strict=True)):
            found = match(image.readings, pixels, image.resize)
            is_own = found and not has_better_rival(image, mates, pixels, found.gap)
            got = f"other pixels, at {spell_size(pixels)}"
            assert found and is_own, f"row {number}: expected {image.reference}; got {got}"
            passed[number, at] = PassedImage(image, pixels, found.policy)
    return passed


def check_tokens(rows: Rows, given: dict[int, Any], passed: PassedImages) -> None:
    """Assert the tokens law, and that a second frame or a thumbnail is the same picture."""
    for number, row in rows:
        if not row.tensors:
            continue
        fail_on(check_tensors(row.tensors, given[number].messages), number)
        for at, pixels in enumerate(row.images):
            right = passed[number, at]
            for each in row.tensors.features[at].copies:
                is_right = is_copy(each, pixels, right.image.readings[right.policy])
                assert is_right, f"row {number}: a copy of image {at} is another picture"


def check_rollout(rows: Rows, given: dict[int, Any], resize: Resize | None) -> None:
    for number, row in rows:
        if row.request:
            fail_on(check_request(row.request, given[number].messages, row.images, resize), number)


def check_agreement(first: PassedImages, second: PassedImages) -> None:
    for violation in disagreements("unrepeatable", first, second):
        fail_on([violation], violation.row)


def fail_on(faults: Iterable[Any], row: int | None) -> None:
    for fault in faults:
        raise AssertionError(f"row {row}: expected {fault.expected}; got {fault.actual}")
