"""The training path: seeded faults are new, real ones are found unaided, and right fixes pass."""

import pytest

from tests.frameworks.edits import fault_on
from tests.frameworks.training_faults import FAULTS
from tests.support import case_file, edit_copy, run, write

on = pytest.mark.on
# The part of the default run that is selected for each fault.
SELECTED = {
    "the server is sent the largest image first": "agent-loop] and conversations",
    "the patch size is looked up on the wrong object": "agent-loop-qwen3 and sizes",
    "an overlong image prompt is cut like text": "agent-loop] and sweep_limits",
    "images are cached by the prompt's tokens": "agent-loop] and batches",
    "positions are laid out with height and width exchanged": "agent-loop] and conversations",
    "a tool's images go in front of the earlier ones": "tool-loop and conversations",
    "a tool reply that does not fit leaves its images behind": "tool-loop and sweep_limits",
    "the length filter drops a row exactly at the limit": "agent-loop-filter and sweep_limits",
    "the length filter counts an image as one token": "agent-loop-filter and sweep_limits",
    "every message starts again at the row's first image": "agent-loop] and conversations",
    "fine-tuning discards pixel values that differ in length between messages": "verl-sft] and conversations",
    "fine-tuning pads positions on the left and tokens on the right": "sft-padded-cut-right and layouts",
    "fine-tuning cuts an overlong unpadded row instead of refusing it": "verl-sft] and sweep_limits",
    "rows of one shape are nested along the wrong axis": "sft-collator and layouts",
    "selecting rows takes the first rows' images": "verl-trainer-qwen3 and job_steps",
    "unpadding positions assumes that all padding is on the right": "verl-trainer-qwen3 and job_steps",
    "balanced micro-batches are not in the order that is reported": "verl-trainer-qwen3 and job_bad_rows",
    "fixed-size micro-batches are sorted by length and never put back": "verl-trainer] and job_static",
    "a column is left out when its first row is empty": "verl-trainer-qwen3 and job_media",
    "gathering images stops at the first text-only row": "verl-trainer-qwen3 and job_media",
    "a prompt exactly at the limit is marked as overlong": "batch-qwen] and sweep_limits",
    "every turn is given the last turn's images": "server-qwen and conversations",
    "a retried request keeps the first attempt's images": "server-qwen and layouts",
    "a turn with an empty reply is counted when images are aligned": "server-qwen and conversations",
    "the in-memory dataset drops the image column like its parent class": "agent-task and layouts",
    "prompt images are sorted by file name": "unirl-prompt-media and batches",
    "evaluation leaves out the last short batch": "eval-batches and sizes",
    "a picture used twice in a row is kept once": "unirl-prompt-media and batches",
    "token types are not moved left with their tokens": "sft-completion and layouts",
    "tiles are shared out evenly between the rows": "grpo-tiles and sizes",
}
# No law speaks of a loss mask, or of where masked padding lies. GRPO, which the jobs use, adds up a
# sample's rewards wherever they lie.
NOT_COVERED = {
    "the reward's place is found by counting generated tokens",
    "the queue's loss mask covers tool replies",
    "preference prompts are padded on the side of their completions",
}


def test_each_fault_is_selected_or_not_covered():
    assert SELECTED.keys() | NOT_COVERED == FAULTS.keys()


@pytest.mark.parametrize("name", [fault_on(name, FAULTS[name][0]) for name in SELECTED])
def test_a_seeded_fault_is_new(tmp_path, target, name):
    _, file, line, slip = FAULTS[name]
    edit_copy(tmp_path, *file.split("/", 1), line, slip)
    ran = run(tmp_path, "-k", SELECTED[name], target=target)
    assert (ran.code, bool(ran.findings("new"))) == (1, True), ran


NEWEST = on("verl", "==0.9.1")
UNAIDED = [
    pytest.param("agent-loop-qwen3 and sweep_sizes", "resized", marks=NEWEST),
    pytest.param("agent-loop-qwen3 and sweep_limits", "row-dropped", marks=NEWEST),
    pytest.param("sft-cut-right and sweep_limits", "tokens-mismatch", marks=NEWEST),
    pytest.param("data-loader-spawn and control", "crash", marks=NEWEST),
    pytest.param("agent-loop-filter and conversations", "row-dropped", marks=NEWEST),
    pytest.param("data-proto and operations", "crash", marks=[NEWEST, on("verl", "==0.5.0")]),
    pytest.param(
        "agent-loop-filter and sweep_limits", "overlong-kept", marks=on("verl", "==0.7.1")
    ),
    pytest.param("tool-loop and conversations", "crash", marks=on("verl", "==0.7.0")),
    pytest.param("agent-task and sweep_sizes", "crash", marks=on("agentlightning", "==1.0.2")),
]


@pytest.mark.parametrize(("tests", "kind"), UNAIDED)
def test_a_real_fault_is_found_without_the_catalogue(tmp_path, target, tests, kind):
    nothing = write(tmp_path / "nothing.toml", "format = 1")
    assert kind in run(tmp_path, "--known", nothing, "-k", tests, target=target).kinds("new")


FIXES = {
    "verl-filter-patch-size": ("agent-loop-qwen3 and limits", "trainer/config/data/legacy_data.yaml", "image_patch_size: 14", "image_patch_size: null"),
}  # fmt: skip


@NEWEST
@pytest.mark.parametrize("defect", FIXES)
def test_the_right_fix_passes_and_is_reported(tmp_path, target, defect):
    tests, *edit = FIXES[defect]
    edit_copy(tmp_path, "verl", *edit)
    ran = run(tmp_path, "-k", f"({tests}) or {defect}", target=target)
    assert (ran.code, ran.run["fixed"]) == (0, [defect]), ran


@NEWEST
def test_without_a_package_of_the_agent_loop_the_rest_still_passes(tmp_path, target):
    missing = "raise ModuleNotFoundError('No module named cachetools', name='cachetools')"
    write(tmp_path / "copy" / "cachetools.py", missing)
    ran = run(tmp_path, "-k", "control and (loop or rlhf)", target=target)
    assert ran.code == 0, ran
    assert ran.out.endswith("5 surfaces NOT RUN: pip install cachetools\n")


# Unusual inputs on which a known defect shows: the surface, and the scenario.
DISGUISED = {
    "verl-equal-lengths": ("trainer", "training = { equal_answers = true }\nrows = [{ images = [{}] }, { images = [{ size = [4, 112] }] }]"),
    "verl-alpha-dataset": ("rlhf", 'again = "hf-path"\nrows = [{ images = [{ mode = "RGBA", content = "ink" }] }]'),
    "verl-uri-escapes": ("agent-loop", 'rows = [{ clips = [{ name = "a b.png", form = "uri", damage = "truncated", size = [84, 56], decoys = ["escaped"] }] }]'),
}  # fmt: skip


@NEWEST
@pytest.mark.parametrize("defect", DISGUISED)
def test_a_known_defect_is_recognised_on_an_unusual_input(tmp_path, target, defect):
    surface, scenario = DISGUISED[defect]
    ran = run(tmp_path, case_file(tmp_path, scenario, f'["{surface}"]'), target=target)
    assert (ran.code, ran.known) == (0, {defect}), ran
