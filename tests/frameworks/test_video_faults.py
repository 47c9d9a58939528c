"""Slips in the frames, order, length and timing of clips, in copies of the real frameworks."""

import pytest

from tests.frameworks.test_faults import QWEN, RL, UNIRL, VERL, VISION
from tests.support import edit_copy, run

LOOP, TOKENIZER = "verl/experimental/agent_loop/agent_loop.py", "verl/utils/tokenizer/tokenizer.py"
PRIMITIVES, DECODING = "unirl/types/primitives.py", "unirl/utils/video.py"

# name: release, the tests of the default run that are selected, kind, file, line, slip
FAULTS = {
    "an odd count is filled with the first frame": (QWEN, "vision-info and sweep_frames", "frames-changed", VISION, "[image_list[-1]]", "[image_list[0]]"),
    "frames are sorted by name": (QWEN, "vision-info and sweep_frames", "frames-changed", VISION, 'for video_element in ele["video"]', 'for video_element in sorted(ele["video"], key=str)'),
    "places are rounded down": (QWEN, "vision-info and sweep_frames", "frames-changed", VISION, "nframes).round().long().tolist()", "nframes).long().tolist()"),
    "the sampled rate counts the gaps": (QWEN, "vision-info and sweep_frames", "timing-wrong", VISION, "    sample_fps = nframes / max(total_frames, 1e-6) * video_fps\n\n    video_metadata", "    sample_fps = nframes / max(total_frames - 1, 1e-6) * video_fps\n\n    video_metadata"),
    "a file's rate is rounded": (QWEN, "metadata and sweep_frames", "timing-wrong", VISION, "vr.get_avg_fps()", "round(vr.get_avg_fps())"),
    "each mark gets the first clip": (VERL, "agent-loop] and sweep_layouts", "frames-changed", RL, "video = videos[video_offset]", "video = videos[0]"),
    "a row's rate is left out": (VERL, "agent-loop-qwen3 and sweep_frames", "timing-wrong", RL, '{"type": "video", **video})', '{"type": "video", **{k: v for k, v in video.items() if k != "sample_fps"}})'),
    "metadata is in reverse": (VERL, "agent-loop] and sweep_layouts", "timing-wrong", TOKENIZER, "list(video_metadata)", "list(video_metadata)[::-1]"),
    "the server gets no clip": (VERL, "agent-loop] and sweep_frames", "rollout-differs", "verl/experimental/agent_loop/single_turn_agent_loop.py", "video_data=videos", "video_data=None"),
    "long lists are capped for SFT": (VERL, "sft] and sweep_huge", "frames-changed", "verl/utils/dataset/vision_utils.py", "    video = dict(video)\n", '    video = dict(video, video=video["video"] if isinstance(video["video"], str) else video["video"][:256])\n'),
    "positions tick twice as fast": (VERL, "sft] and sweep_frames", "timing-wrong", "verl/models/transformers/qwen2_vl.py", "tokens_per_second = 2", "tokens_per_second = 4"),
    "the decoder's second frame is skipped": (UNIRL, "data-source and sweep_frames", "frames-changed", DECODING, "if index % decode_stride != 0:", "if index == 1 or index % decode_stride != 0:"),
    "clips are stretched by the nearest pixel": (UNIRL, "unirl-videos] and sweep_sizes", "pixels-changed", PRIMITIVES, 'mode="bilinear", align_corners=False', 'mode="nearest"'),
    "clips are cut to the shortest": (("unirl", "==0.1.0"), "unirl-videos] and sweep_frames", "frames-changed", PRIMITIVES, "frames=[v.frames for v in items]", "frames=[v.frames[: min(len(w.frames) for w in items)] for v in items]"),
}  # fmt: skip


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.on(*fault[0])) for name, fault in FAULTS.items()]
)
def test_the_fault_is_found(tmp_path, target, name):
    _, tests, kind, file, line, slip = FAULTS[name]
    edit_copy(tmp_path, *file.split("/", 1), line, slip)
    ran = run(tmp_path, "-k", tests, target=target)
    assert ran.code == 1, ran
    assert kind in ran.kinds("new"), ran


@pytest.mark.on(*QWEN)
def test_a_saved_clip_replays(tmp_path, target):
    _, tests, kind, file, line, slip = FAULTS["frames are sorted by name"]
    edit_copy(tmp_path, *file.split("/", 1), line, slip)
    run(tmp_path, "-k", tests, "--save", "saved", target=target)
    assert kind in run(tmp_path, "saved", target=target).kinds("new")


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
        *VISION.split("/"),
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
