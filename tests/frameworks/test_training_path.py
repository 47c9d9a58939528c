"""The training path: seeded faults are new, real ones are found unaided, and right fixes pass."""

import pytest

from tests.frameworks.training_faults import FAULTS
from tests.support import edit_copy, run, write

on = pytest.mark.on
# For each fault in turn, the part of the default run that is selected.
SELECTED = dict(
    zip(
        FAULTS,
        (
            "agent-loop] and conversations",
            "agent-loop-qwen3 and sizes",
            "agent-loop] and sweep_limits",
            "agent-loop] and batches",
            "agent-loop] and conversations",
            "queue-loop and conversations",
            "tool-loop and conversations",
            "tool-loop and sweep_limits",
            "queue-loop and conversations",
            "agent-loop-filter and sweep_limits",
            "agent-loop-filter and sweep_limits",
            "agent-loop] and conversations",
            "verl-sft] and conversations",
            "sft-padded-cut-right and layouts",
            "verl-sft] and sweep_limits",
            "sft-collator and layouts",
            "engine-dynamic and operations",
            "engine-static and layouts",
            "dynamic-batch and operations",
            "engine-static and operations",
            "engine-static and layouts",
            "engine-static and layouts",
            "batch-qwen] and sweep_limits",
            "server-qwen and conversations",
            "server-qwen and conversations",
            "server-qwen and conversations",
            "agent-task and layouts",
            "unirl-prompt-media and batches",
            "eval-batches and sizes",
            "unirl-prompt-media and batches",
            "sft-completion and layouts",
            "dpo-chosen and layouts",
            "grpo-tiles and sizes",
        ),
        strict=True,
    )
)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=on(*fault[0])) for name, fault in FAULTS.items()]
)
def test_a_seeded_fault_is_new(tmp_path, target, name):
    _, file, line, slip = FAULTS[name]
    edit_copy(tmp_path, *file.split("/", 1), line, slip)
    ran = run(tmp_path, "-k", SELECTED[name], target=target)
    assert (ran.code, bool(ran.findings("new"))) == (1, True), ran


NEWEST = on("verl", "==0.9.1")
UNAIDED = [
    pytest.param("engine-dynamic and control", "crash", marks=NEWEST),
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
    "verl-equal-lengths": ("engine", "workers/utils/padding.py", "torch.nested.as_nested_tensor(position_ids_list, layout=torch.jagged)", "tu.nested_tensor_from_tensor_list(position_ids_list)"),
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
