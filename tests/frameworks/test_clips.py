"""Clips: a missing decoder, and fixes of their known defects."""

import pytest

from tests.faults.harness import VERL
from tests.faults.neighbours import QWEN, QWEN_VISION
from tests.faults.verl import LOOP
from tests.support import edit_copy, run


@pytest.mark.on(*QWEN)
def test_without_a_decoder_files_are_set_aside_and_that_is_said_once(tmp_path, target):
    ran = run(
        tmp_path, "-k", "sweep_frames", target=target, FORCE_QWENVL_VIDEO_READER="torchvision"
    )
    assert (ran.code, ran.run["images_checked"] > 0) == (0, True), ran
    verdict = ran.out.splitlines()[-1]
    assert verdict.count("VIDEO FILES NOT TRIED, since the framework has no working video") == 1
    assert verdict.endswith('pip install "pixelproof[video]"')


@pytest.mark.on(*QWEN)
def test_the_upstream_fix_of_the_frame_grid_is_seen(tmp_path, target):
    edit_copy(
        tmp_path,
        *QWEN_VISION.split("/"),
        "**process_info}, image_factor)",
        "**process_info}, image_patch_size)",
    )
    ran = run(tmp_path, "-k", "sweep_sizes or frame-list-grid", target=target)
    assert (ran.code, ran.run["fixed"]) == (0, ["qwen-frame-list-grid"]), ran


@pytest.mark.on(*VERL)
def test_passing_the_rate_on_mends_the_positions_as_far_as_verl_can(tmp_path, target):
    line = '"video_grid_thw": multi_modal_inputs.get("video_grid_thw"),'
    seconds = '"second_per_grid_ts": multi_modal_inputs.get("second_per_grid_ts"),'
    edit_copy(tmp_path, *LOOP.split("/", 1), line, line + seconds)
    ran = run(tmp_path, "-k", "agent-loop] and sweep_frames", target=target)
    assert ran.code == 0, ran
    assert ran.known == {"verl-clip-whole-seconds", "verl-text-within-clip"}
