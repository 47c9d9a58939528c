"""A workaround works as it is written, and a broad entry hides no second fault."""

import re
import sys

import pytest

from pixelproof.catalogue.cases import Case
from pixelproof.catalogue.documents import as_toml
from pixelproof.targets import load_target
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

    from pixelproof.targets.verl.config import trainer_config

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


RL, SFT = "verl/utils/dataset/rl_dataset.py", "verl/utils/dataset/multiturn_sft_dataset.py"
QWEN = "qwen_vl_utils/vision_process.py"
# A fault on the inputs of a known defect, and the tests that find it.
BESIDE = {
    "verl-filter-patch-size": ("filter-qwen3 and sweep_limits", RL, "doc2len(doc) <= self.max_prompt_length", 'doc2len(doc) + ("Qwen3" in type(processor).__name__) <= self.max_prompt_length'),
    "verl-sft-truncation": ("sft-padded-cut-right and sweep_limits", SFT, "if len(multi_modal_inputs) > 0:", "if sequence_length > self.max_length and multi_modal_inputs:\n                multi_modal_inputs = {'pixel_values': multi_modal_inputs['pixel_values'][:4], 'image_grid_thw': torch.tensor([[1, 2, 2]])}\n            if len(multi_modal_inputs) > 0:"),
    "verl-frame-list-grid": ("agent-loop] and sweep_sizes", QWEN, "[resized_height, resized_width],", "[resized_height, resized_width + 28 * bool(isinstance(ele['video'], list) and __import__('PIL.Image').Image.open(ele['video'][0]).width % 56)],"),
    "verl-video-uri-escapes": ("verl-sft] and sweep_names", "verl/utils/dataset/vision_utils.py", "    video = dict(video)", "    video = dict(video)\n    assert not isinstance(video['video'], str) or not video['video'].startswith('file:') or '%' not in video['video']"),
    "verl-null-clip-options": ("verl-sft] and sweep_layouts", "verl/utils/dataset/vision_utils.py", "    video = dict(video)", "    video = dict(video)\n    assert video.get('max_pixels', 1) is not None"),
    "verl-equal-lengths": ("trainer-qwen3 and job_equal_lengths", "verl/workers/engine_workers.py", "        maybe_fix_3d_position_ids(data)", "        if data['input_ids'].offsets().diff().unique().numel() == 1: raise RuntimeError\n        maybe_fix_3d_position_ids(data)"),
    "verl-spawned-loader": ("data-loader-spawn and control", RL, "    def __getstate__(self):", "    def __getstate__(self):\n        if __import__('multiprocessing.context').context.get_spawning_popen(): raise RuntimeError"),
}  # fmt: skip


@VERL
@pytest.mark.parametrize("name", BESIDE)
def test_a_second_fault_beside_a_broad_entry_is_new(tmp_path, target, name):
    tests, file, line, slip = BESIDE[name]
    edit_copy(tmp_path, *file.split("/", 1), line, slip)
    ran = run(tmp_path, "-x", "-k", tests, target=target)
    assert (ran.code, bool(ran.findings("new"))) == (1, True), ran


def trainer_for(target, defect):
    surfaces = load_target(target).surfaces
    return next((s.name for s in surfaces if s.trainer and s.name in defect.surfaces), None)


# Their witnesses have inputs that no trainer surface takes, or are stopped there by another defect.
NOT_IN_A_JOB = set()


@VERL
@UNIRL
@pytest.mark.on("agentlightning", "==1.0.2")
def test_a_trainer_shows_the_defects_that_a_job_meets(tmp_path, target, version):
    met = [
        each
        for each in defects(target)
        if each.met_by in ("default", "setting") and not each.intended and is_live(each, version)
        if trainer_for(target, each)
    ]
    for each in met:
        case = Case(
            id=f"job-{each.id}", surfaces=(trainer_for(target, each),), scenario=each.witness
        )
        write(tmp_path / "jobs" / f"{each.id}.toml", as_toml(case))
    ran = run(tmp_path, "jobs", target=target)
    assert (ran.code, {each.id for each in met} - NOT_IN_A_JOB - ran.known) == (0, set()), ran
