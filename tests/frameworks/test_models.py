"""Models, engines and rewards: seeded faults are new, and real defects are found unaided."""

import pytest

from tests.frameworks.edits import fault_on
from tests.frameworks.model_faults import REPORTED, WITHOUT_SIGHT
from tests.support import edit_copy, run, write

FAULTS = WITHOUT_SIGHT | REPORTED
VERL, UNIRL = pytest.mark.on("verl", "==0.9.1"), pytest.mark.on("unirl", "==0.2.0")


@pytest.mark.parametrize("name", [fault_on(name, FAULTS[name][0]) for name in FAULTS])
def test_a_seeded_fault_is_new(tmp_path, target, name):
    _, tests, file, line, slip = FAULTS[name]
    edit_copy(tmp_path, *file.split("/", 1), line, slip)
    ran = run(tmp_path, "-x", "-k", tests, target=target)
    assert (ran.code, bool(ran.findings("new"))) == (1, True), ran
    assert not [each for each in ran.findings("new") if "pixelproof/processors" in each["output"]]


UNAIDED = [
    pytest.param("qwen-vl-chat and sweep_limits", "tokens-mismatch", marks=UNIRL),
    pytest.param("qwen3.5-chat and requests", "tensors-malformed", marks=UNIRL),
    pytest.param("unirl-qwen3-omni] and requests", "resized", marks=UNIRL),
    pytest.param("build-messages and law_repeat", "input-mutated", marks=VERL),
    pytest.param("sft-gemma and control", "input-missing", marks=VERL),
    pytest.param("verl-sft] and conversations", "crash", marks=VERL),
    pytest.param("qwen3.5 and job_media_ranks", "crash", marks=VERL),
]


@pytest.mark.parametrize(("tests", "kind"), UNAIDED)
def test_a_real_defect_is_found_without_the_catalogue(tmp_path, target, tests, kind):
    nothing = write(tmp_path / "nothing.toml", "format = 1")
    assert kind in run(tmp_path, "--known", nothing, "-k", tests, target=target).kinds("new")


@UNIRL
def test_a_pipeline_that_takes_images_and_has_no_surface_is_named(tmp_path, target):
    edit_copy(tmp_path, "unirl", "models/wan21/pipeline.py", "", "")
    write(tmp_path / "copy/unirl/models/novel/pipeline.py", "isinstance(media, Images)")
    ran = run(tmp_path, "-k", "unirl-wan21] and control", target=target)
    assert ran.code == 0, ran
    assert "LEFT OUT unirl.models.novel: not checked" in ran.out
