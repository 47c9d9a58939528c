"""A workaround works as it is written, and an entry fits its defect on any input."""

import re
import sys

import pytest

from pixelproof.frameworks import load_target
from pixelproof.frameworks.verl.overrides import RL_OPTIONS
from pixelproof.known.cases import Case
from pixelproof.known.documents import as_toml
from pixelproof.runner.plan import make_plans
from pixelproof.runner.settings import Settings
from tests.regressions import defects, is_live
from tests.support import case_file, edit_copy, execute, run, write

VERL, UNIRL = pytest.mark.on("verl", "==0.9.1"), pytest.mark.on("unirl", "==0.2.0")
DATA = "trainer/config/data/legacy_data.yaml"


def workaround_of(target, name):
    [defect] = (each for each in defects(target) if each.id == name)
    return defect.workaround


@VERL
@pytest.mark.parametrize("name", ["verl-second-resize", "verl-filter-patch-size"])
def test_a_setting_of_the_launch_command_is_taken_and_helps(tmp_path, target, name):
    from omegaconf import OmegaConf

    from pixelproof.frameworks.verl.config import trainer_config

    overrides = re.findall(r"\+?data\.[\w.]+=\w+", workaround_of(target, name))
    edit_copy(tmp_path, "verl", DATA, "", "")
    OmegaConf.save(
        trainer_config("ppo_trainer", *overrides).data, tmp_path / "copy" / "verl" / DATA
    )
    [witness] = (each.witness for each in defects(target) if each.id == name)
    case = Case(id="witness", surfaces=("agent-loop-qwen3",), scenario=witness)
    # Without the processor's resize a small control is not enlarged, so only the witness counts.
    ran = run(tmp_path, write(tmp_path / "a.toml", as_toml(case)), "-k", "case", target=target)
    assert list(ran.run["replayed"].values()) == [True], ran


# What the workaround says, and the witness where that setting is made: a surface and a scenario.
SETTINGS = {
    "verl-spawned-loader": ("dataloader_num_workers=0", "data-loader", "rows = [{ images = [{}] }]"),
    "verl-spawned-loader-dataframe": ("dataloader_num_workers=0", "data-loader", "rows = [{ images = [{}] }]"),
    "verl-sft-truncation": ("truncation=error", "sft", 'again = "limit-in-image"\nrows = [{ images = [{ size = [448, 448] }] }]'),
    "verl-qwen35-packed-state": ("use_remove_padding=False", "trainer-qwen3.5", "training = { packed = false }\nrows = [{ images = [{}] }]"),
    "verl-micro-batch-without-image": ("Qwen3-VL is not affected", "trainer-qwen3", "rows = [{}]"),
    "verl-sft-validation-tail": ("a multiple of", "sft-trainer", "rows = [{ images = [{}] }, { validation = true, images = [{}] }]"),
    "unirl-eval-tail": ("a multiple of", "pe-eval", "training = { validation_batch = 2 }\nrows = [{ images = [{}] }, { images = [{}] }]"),
    "unirl-cut-image-tokens": ("raise max_prompt_length", "qwen-vl-chat", 'again = "limit-at"\nrows = [{ images = [{ size = [448, 448] }] }]'),
}  # fmt: skip


def on_its_release(name):
    return pytest.param(name, marks=VERL if name.startswith("verl") else UNIRL)


@pytest.mark.parametrize("name", list(map(on_its_release, SETTINGS)))
def test_the_witness_passes_with_the_setting_of_its_workaround(tmp_path, target, name):
    words, surface, scenario = SETTINGS[name]
    assert words in workaround_of(target, name)
    ran = run(tmp_path, case_file(tmp_path, scenario, f'["{surface}"]'), target=target)
    assert list(ran.run["replayed"].values()) == [True], ran


@UNIRL
def test_the_utf8_mode_of_python_helps_with_a_manifest(tmp_path, target):
    assert "PYTHONUTF8=1" in workaround_of(target, "unirl-manifest-encoding")
    (tmp_path / "rows.jsonl").write_text('{"prompt": "描"}', encoding="utf-8")
    read = "from unirl.data.datasets import TextPromptDataset as D; assert D('rows.jsonl')[0]['prompt'] == '\\u63cf'"
    legacy = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    runs = (execute(tmp_path, [sys.executable, "-c", read], **legacy, PYTHONUTF8=on) for on in "01")
    assert [each.code for each in runs] == [1, 0]


@VERL
def test_the_right_fix_passes_and_is_reported(tmp_path, target):
    edit_copy(tmp_path, "verl", DATA, "image_patch_size: 14", "image_patch_size: null")
    tests = "(agent-loop-qwen3 and limits) or verl-filter-patch-size"
    ran = run(tmp_path, "-k", tests, target=target)
    assert (ran.code, ran.run["fixed"]) == (0, ["verl-filter-patch-size"]), ran


# Unusual inputs on which a known defect shows: the surface, and the scenario.
DISGUISED = {
    "verl-equal-lengths": ("trainer", "training = { equal_answers = true }\nrows = [{ images = [{}] }, { images = [{ size = [4, 112] }] }]"),
    "verl-micro-batch-without-image": ("trainer", 'again = "limit-below"\ntraining = { mini_batch = 2, micro_batch = 1 }\nrows = [{ images = [{ size = [112, 112] }] }, { images = [{}] }, { images = [{}] }, { images = [{}] }]'),
    "verl-filter-counts-tools": ("trainer-qwen3", 'again = "limit-at"\nrows = [{ images = [{}], messages = [{ role = "user", content = "<image>Look." }, { role = "tool", content = "Done." }] }, { images = [{}] }]'),
    "verl-alpha-dataset": ("rlhf", 'again = "hf-path"\nrows = [{ images = [{ mode = "RGBA", content = "ink" }] }]'),
    "verl-uri-escapes": ("agent-loop", 'rows = [{ clips = [{ name = "a b.png", form = "uri", damage = "truncated", size = [84, 56], decoys = ["escaped"] }] }]'),
}  # fmt: skip


@VERL
@pytest.mark.parametrize("defect", DISGUISED)
def test_a_known_defect_is_recognised_on_an_unusual_input(tmp_path, target, defect):
    surface, scenario = DISGUISED[defect]
    ran = run(tmp_path, case_file(tmp_path, scenario, f'["{surface}"]'), target=target)
    assert (ran.code, ran.known) == (0, {defect}), ran


@VERL
def test_a_known_crash_that_follows_from_a_row_that_another_defect_fails(tmp_path, target):
    teacher = list(RL_OPTIONS["teacher"].overrides)
    rows = (f'{{ images = [{{ name = "{name}.png", form = "uri" }}] }}' for name in ("a b", *"cde"))
    scenario = f"""rows = [{", ".join(rows)}]
        training = {{ samples = 2, mini_batch = 2, micro_batch = 1, overrides = {teacher} }}"""
    ran = run(tmp_path, case_file(tmp_path, scenario, '["trainer-qwen3"]'), target=target)
    assert (ran.code, "verl-distillation-padding" in ran.known) == (0, True), ran


@VERL
def test_tokens_that_are_clipped_for_a_known_defects_log_probs(tmp_path, target):
    """The narrow range makes certain what the default one does now and then."""
    narrow = [f"actor_rollout_ref.actor.clip_ratio_{end}=0.001" for end in ("low", "high")]
    scenario = f"""rows = [{", ".join(["{ images = [{}] }"] * 4)}]
        training = {{ samples = 2, mini_batch = 2, overrides = {narrow} }}"""
    ran = run(tmp_path, case_file(tmp_path, scenario, '["trainer-qwen3.5"]'), target=target)
    assert (ran.code, ran.known) == (0, {"verl-qwen35-packed-state"}), ran


def trainer_for(target, defect):
    surfaces = load_target(target).surfaces
    return next((s.name for s in surfaces if s.trainer and s.name in defect.surfaces), None)


NOT_IN_A_JOB = {
    "verl-long-jsonl-line": "a job's rows are in a parquet",
    "verl-lone-jsonl-line": "a job's rows are in a parquet",
    "verl-inline-null-image": "a job's images are in a column of their own",
    "verl-bytes-beside-paths": "the RL trainer meets verl-null-bytes in its place",
    "verl-sft-clip-clock": "its witness has one step of time, so the model's positions are right",
}


@VERL
@pytest.mark.on("agentlightning", "==1.0.2")
def test_a_trainer_shows_the_defects_that_a_job_meets(tmp_path, target, version):
    """Those whose witness is a job anyway, as all of UniRL's, are left to test_witnesses.py."""
    [plan] = make_plans(Settings(targets=(target,)))
    met = [
        each
        for each in defects(target)
        if each.met_by in ("default", "setting") and not each.intended and is_live(each, version)
        if trainer_for(target, each) and each.id not in NOT_IN_A_JOB
        if not any(surface.trainer for surface in plan.witness_surfaces(each))
    ]
    for each in met:
        case = Case(
            id=f"job-{each.id}", surfaces=(trainer_for(target, each),), scenario=each.witness
        )
        write(tmp_path / "jobs" / f"{each.id}.toml", as_toml(case))
    ran = run(tmp_path, "jobs", target=target)
    assert (ran.code, {each.id for each in met} - ran.known) == (0, set()), ran
