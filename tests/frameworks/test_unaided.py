"""The generators find the real defects without the catalogue's witnesses."""

import pytest

from pixelproof.frameworks import load_target
from pixelproof.known.cases import Case
from pixelproof.known.documents import as_toml
from pixelproof.strategies.training_jobs import standard_job
from tests.faults.harness import LIGHTNING, UNIRL, VERL, run_unshrunk
from tests.support import write

# The release, the tests that are selected, and the kind of finding.
DEFECTS = [
    (VERL, "agent-loop-qwen3 and sweep_sizes", "resized"),
    (VERL, "agent-loop-qwen3 and sweep_limits", "row-dropped"),
    (VERL, "sft-cut-right and sweep_limits", "tokens-mismatch"),
    (VERL, "data-loader-spawn and control", "crash"),
    (VERL, "agent-loop-filter and conversations", "crash"),
    (VERL, "data-proto and operations", "crash"),
    (VERL, "build-messages and law_repeat", "input-mutated"),
    (VERL, "sft-gemma and control", "input-missing"),
    (VERL, "verl-sft] and conversations", "crash"),
    (VERL, "verl-trainer-qwen3] and job_equal_lengths", "crash"),
    (VERL, "verl-sft-trainer] and job_steps", "row-dropped"),
    (("verl", "==0.7.1"), "agent-loop-filter and sweep_limits", "overlong-kept"),
    (("verl", "==0.7.0"), "tool-loop and conversations", "crash"),
    (("verl", "==0.5.0"), "data-proto and operations", "crash"),
    (LIGHTNING, "agent-task and sweep_sizes", "crash"),
    (UNIRL, "qwen-vl-chat and sweep_limits", "tokens-mismatch"),
    (UNIRL, "qwen3.5-chat and requests", "tensors-malformed"),
    (UNIRL, "unirl-qwen3-omni] and requests", "resized"),
    (UNIRL, "pe-eval and job_uneven", "row-dropped"),
    (UNIRL, "unified-eval and job_uneven", "row-dropped"),
    (UNIRL, "unirl-trainer and control", "log-probs-differ"),
]


@pytest.mark.parametrize(
    ("tests", "kind"),
    [pytest.param(*each, marks=pytest.mark.on(*release)) for release, *each in DEFECTS],
)
def test_a_real_defect_is_found(tmp_path, target, tests, kind):
    nothing = write(tmp_path / "nothing.toml", "format = 1")
    ran = run_unshrunk(tmp_path, "--known", nothing, "-k", tests, target=target)
    assert kind in ran.kinds("new"), ran


@pytest.mark.on(*VERL)
def test_a_real_defect_is_found_behind_one_that_fails_every_job(tmp_path, target):
    others = 'format = 1\nextends = "bundled"\nfixed = ["verl-image-and-clip-ranks"]'
    known, tests = write(tmp_path / "others.toml", others), "qwen3.5 and job_media_ranks"
    ran = run_unshrunk(tmp_path, "--known", known, "-k", tests, target=target)
    assert [each["exception"] for each in ran.findings("new")] == ["RanksOutOfStep"], ran


@pytest.mark.on(*VERL)
def test_a_real_defect_is_found_by_a_job_that_ci_gives_to_another_model(tmp_path, target):
    """This one ends the job for Qwen2.5-VL, which would then check nothing."""
    [surface] = (each for each in load_target(target).surfaces if each.name == "trainer")
    case = Case(id="uneven", surfaces=("trainer",), scenario=standard_job("uneven", surface))
    ran = run_unshrunk(tmp_path, write(tmp_path / "a.toml", as_toml(case)), target=target)
    assert "verl-micro-batch-without-image" in ran.known, ran
