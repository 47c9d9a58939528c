"""Clips, on a small loader of our own: it passes every sweep, and each slip in it is found."""

import base64
import io
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixelproof import (
    QWEN2_5_VL,
    QWEN3_VL,
    EvenSpread,
    EveryFrame,
    Returned,
    ReturnedClip,
    Surface,
    Video,
)
from pixelproof.api.scenario import CLIP_CONTROL, Clip, Message, Row, Scenario
from pixelproof.api.tensors import Turn
from pixelproof.api.video import FrameChoice
from pixelproof.checks.timing import check_timing
from pixelproof.checks.tokens import check_tensors
from pixelproof.checks.truth import TrueClip, TrueImage
from pixelproof.frameworks.decoders import decoder_problem
from pixelproof.frameworks.reference.library import load
from pixelproof.known.cases import read_catalogue
from pixelproof.processors.chat import TURN_END, TURN_START, VIDEO_PAD, VISION_END, VISION_START
from pixelproof.runner.classified import ClassifiedViolation
from pixelproof.runner.scenario_runner import ScenarioResult, ScenarioRunner
from pixelproof.runner.shrinking import shrink
from pixelproof.runner.to_finding import pictures_of
from pixelproof.staging import video_files
from pixelproof.staging.painting import paint
from pixelproof.strategies import prompt_sweeps, scenarios, sweeps
from pixelproof.strategies.draw import examples
from pixelproof.worker.calls import attempt_row
from pixelproof.worker.observe import observe_job
from tests.support import case_file

needs_encoder = pytest.mark.skipif(not find_spec("av"), reason="needs PyAV")
SURFACE = Surface(
    name="clips",
    layer="loader",
    api="load_clip",
    connect=None,
    forms=("path",),
    claim="",
    chat=("messages",),
    without_sweeps=("names", "huge"),
    video=Video(
        storages=("frames", "npy"),
        frame_forms=("path", "uri", "data-url", "pil"),
        lists=EveryFrame(multiple=2),
    ),
)


def load_clip(value):
    if isinstance(value, str):
        return list(np.load(value).transpose(0, 2, 3, 1))
    frames = [np.asarray(load(each)) for each in value]
    return frames + frames[-1:] * (len(frames) % 2)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a scenario in this process, and return its outcome."""
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))

    def run_scenario(scenario, loader=load_clip, surface=SURFACE, arrange=list):
        def returned(row):
            clips = arrange([ReturnedClip(loader(clip.value)) for clip in row.clips])
            return Returned(row.id, [load(image.value) for image in row.images], clips=clips)

        def call(job):
            return [attempt_row(row.id, lambda row=row: returned(row)) for row in job.rows]

        trials = ScenarioRunner(
            result=ScenarioResult(scenario),
            surface=surface,
            version="1",
            scratch=(tmp_path,),
            observe=lambda job: observe_job(call, job),
            classify=lambda violation: ClassifiedViolation(violation, "new"),
        )
        trials.run()
        return trials.result

    return run_scenario


def swept():
    for sweep in (
        sweeps.frames,
        sweeps.layouts,
        sweeps.sizes,
        prompt_sweeps.conversations,
        sweeps.looks,
    ):
        yield from sweep(SURFACE)


def found_in(outcome):
    return {(each.violation.kind, each.violation.cause) for each in outcome.classified}


def test_a_correct_loader_passes_every_sweep_and_search(run):
    drawn = examples(scenarios(SURFACE, vary={"damage", "names"}, again=["form", "halved"]), "", 18)
    outcomes = [run(scenario) for scenario in (*swept(), *drawn)]
    assert [found_in(each) for each in outcomes if each.classified] == []
    assert sum(each.images for each in outcomes) > 500


def after(change):
    return lambda value: change(load_clip(value))


def black_padding(value):
    frames = load_clip(value)
    return frames[: len(value)] + [np.zeros_like(each) for each in frames[len(value) :]]


def forgiving(value):
    if isinstance(value, list):
        value = [each for each in value if not str(each).endswith(".png") or Path(each).exists()]
    return load_clip(value)


def cached():
    seen = {}
    return lambda value: seen.setdefault(repr(value), load_clip(value))


SLIPS = {
    "reversed": (after(lambda frames: frames[::-1]), "frames-changed", "other order"),
    "sorted by name": (lambda value: load_clip(sorted(value, key=str) if isinstance(value, list) else value), "frames-changed", "other order"),
    "every other frame": (after(lambda frames: frames[::2]), "frames-changed", "fewer frames"),
    "a cap on the length": (after(lambda frames: frames[:16]), "frames-changed", "fewer frames"),
    "the last frame twice": (after(lambda frames: frames + frames[-1:]), "frames-changed", "more frames"),
    "a frozen picture": (after(lambda frames: frames[:1] * len(frames)), "frames-changed", "repeated frames"),
    "padded with black": (black_padding, "frames-changed", "foreign frames"),
    "one level off in the last frame": (after(lambda frames: [*frames[:-1], frames[-1] ^ 1]), "pixels-changed", "other levels"),
    "swapped channels": (after(lambda frames: [each[..., ::-1] for each in frames]), "pixels-changed", "with red and blue swapped"),
    "a border": (after(lambda frames: [np.pad(each, ((0, 8), (0, 8), (0, 0))) for each in frames]), "padded", "black border"),
    "a missing frame is skipped": (forgiving, "frames-changed", "clip from a bad file"),
    "a cache by name": (cached(), "pixels-changed", "other picture"),
}  # fmt: skip


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_in_the_frames_is_found_and_named(run, name):
    loader, kind, cause = SLIPS[name]
    assert any((kind, cause) in found_in(run(scenario, loader)) for scenario in swept())


@pytest.mark.parametrize(
    ("arrange", "found"),
    [
        (lambda clips: clips[::-1], ("frames-changed", "foreign frames")),
        (lambda clips: clips[:1], ("pixels-missing", "clip count")),
        (lambda clips: clips * 2, ("image-added", "clip count")),
    ],
)
def test_a_row_keeps_its_own_clips_in_order(run, arrange, found):
    assert found_in(run(Scenario((Row(clips=(Clip(), Clip())),)), arrange=arrange)) == {found}


def test_wrong_pixels_hide_no_wrong_order(run):
    loader = after(lambda frames: [each ^ 1 for each in frames[::-1]])
    kinds = {kind for kind, _ in found_in(run(CLIP_CONTROL, loader))}
    assert kinds == {"pixels-changed", "frames-changed"}


def test_a_finding_shrinks_and_shows_two_strips(run):
    loader = after(lambda frames: frames[:4])
    chat = (Message("user", "<video> and <video>"),)
    clips = Clip(name="a b.png", frames=17, rate=12.5), Clip(form="uri")
    scenario = Scenario((Row(), Row(messages=chat, clips=clips)), shards=2)
    small = shrink(scenario, lambda each: bool(run(each, loader).classified), None)
    assert small == Scenario((Row(clips=(Clip(frames=5),)),))

    [finding] = run(small, loader).classified
    assert finding.violation.expected == "6 frames (0, 1, 2, 3, 4, 4)"
    assert finding.violation.actual == "4 frames (0, 1, 2, 3)"
    pictures = pictures_of(finding.violation)
    expected, actual = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(each))))
        for each in (pictures.expected, pictures.actual)
    )
    edge = expected.shape[1] * 4 // 6
    assert np.array_equal(expected[:, :edge], actual[:, :edge])
    assert (actual[:, edge:].min(), expected[:, edge:].min() < 255) == (255, True)


def test_a_case_file_holds_clips(tmp_path):
    file = case_file(tmp_path, 'rows = [{ clips = [{ storage = "mp4", frames = 9, rate = 4 }] }]')
    [named] = read_catalogue([file]).cases
    assert named.case.scenario.rows[0].clips == (Clip("mp4", frames=9, rate=4.0),)


@pytest.mark.parametrize(
    ("count", "rate", "options", "due", "sampled_rate"),
    [
        (30, 10, {}, [0, 6, 12, 17, 23, 29], 2),
        (5, 30, {}, [0, 1, 3, 4], 24),
        (3, 1, {}, [0, 2], 2 / 3),
        (30, 10, {"nframes": 2}, [0, 29], 2 / 3),
        (30, 10, {"fps": 8, "max_frames": 5}, [0, 10, 19, 29], 4 / 3),
        (30, 10, {"video_start": 0.95, "video_end": 1.95}, [10, 13, 16, 19], 4),
    ],
)
def test_an_even_spread(count, rate, options, due, sampled_rate):
    sample = EvenSpread(rate=2, least=4, most=768, multiple=2).sample(count, rate, options)
    assert sample.due == [(number,) for number in due]
    assert sample.rate == pytest.approx(sampled_rate)


FRAME = np.zeros((2, 2, 3), np.uint8)
# Three frames and a repeat, at one frame in two seconds.
SLOW = TrueClip(
    "",
    dict.fromkeys(range(3), TrueImage("", {(): FRAME}, frozenset(), None)),
    FrameChoice((0, 1, 2), 0.5, repeats=1),
    0.5,
)


@pytest.mark.parametrize(
    ("clock", "causes"),
    [
        ({"times": [0, 2, 4, 4], "rate": 0.5, "stamps": [1, 4], "positions": [0, 8]}, []),
        ({"times": [0, 2, 4, 6], "stamps": [1, 5]}, []),  # the repeat takes the next slot
        ({"times": [2, 4, 6, 8]}, ["frame times"]),
        ({"rate": 0.49}, ["rate"]),
        ({"stamps": [0, 4]}, ["time stamps"]),
        ({"stamps": [1, float("nan")]}, ["time stamps"]),
        ({"positions": [0, 2]}, ["positions at one second a step"]),
        ({"positions": [0, 7]}, ["positions"]),
        ({"rate": 2, "positions": [0, 2]}, ["rate"]),
        ({"rate": 2, "positions": [0, 1]}, ["rate", "positions"]),
    ],
)
def test_each_reading_of_the_clock_is_checked(clock, causes):
    returned = ReturnedClip([FRAME] * 4, frames_per_step=2, ticks_per_second=2, **clock)
    assert [each.cause for each in check_timing(0, SLOW, returned)] == causes


def read_row(processor, body, positions=None):
    """Read a row of one clip that has two steps of one token each."""
    inputs = {
        "pixel_values_videos": np.zeros((8, 3 * 2 * processor.patch**2)),
        "video_grid_thw": np.array([[2, 2, 2]]),
    }
    ids = [TURN_START, *b"user\n", *body, TURN_END]
    row = processor.read(0, inputs, processor.tokens(ids, position_ids=positions))
    return row, [each.cause for each in check_tensors(row.tensors, [Turn("user", "<video>")])]


def test_time_stamps_are_read_from_the_prompt():
    step = VISION_START, VIDEO_PAD, VISION_END
    row, causes = read_row(QWEN3_VL, [*b"<0.5 seconds>", *step, *b"<12.5 seconds>", *step])
    assert (row.clips[0].stamps, len(row.clips[0].frames), causes) == ((0.5, 12.5), 4, [])
    _, causes = read_row(QWEN3_VL, [*b"<0.5 seconds>", *step])
    assert causes == ["video placeholders and features"]


@pytest.mark.parametrize(
    ("next_text", "second_row", "causes"),
    [
        (12, 7, []),
        (8, 7, ["text within a clip's time"]),
        (13, 7, ["in the text"]),
        (12, 8, ["in a clip"]),
    ],
)
def test_positions_in_and_after_a_clip(next_text, second_row, causes):
    rows = [[7, 11], [7, second_row], [7, 7]]
    positions = [[*range(7), *each, next_text, next_text + 1] for each in rows]
    body = [VISION_START, VIDEO_PAD, VIDEO_PAD, VISION_END]
    row, found = read_row(QWEN2_5_VL, body, positions)
    assert (row.clips[0].positions, found) == ([0, 4], causes)


@needs_encoder
@pytest.mark.parametrize("storage", video_files.CODECS)
def test_a_file_holds_its_frames_and_its_rate_exactly(tmp_path, storage):
    frames = [np.asarray(paint(seed, (57, 85), "RGB")) for seed in range(7)]
    (tmp_path / "clip").write_bytes(video_files.encode_clip(frames, storage, 12.5))
    decoded = [f.to_ndarray(format="rgb24") for f in video_files.decoded_frames(tmp_path / "clip")]
    assert np.array_equal(decoded, frames)
    with pytest.importorskip("av").open(tmp_path / "clip") as container:
        stream = container.streams.video[0]
        assert (stream.average_rate or stream.guessed_rate) == 12.5


def test_without_an_encoder_files_are_not_applicable(run, monkeypatch, request):
    request.addfinalizer(video_files.encoder_objection.cache_clear)
    video_files.encoder_objection.cache_clear()
    monkeypatch.setitem(sys.modules, "av", None)
    surface = replace(SURFACE, video=Video(storages=("mp4",)))
    outcome = run(CLIP_CONTROL, surface=surface)
    assert outcome.not_applicable == {
        'video files need an encoder: pip install "pixelproof[video]"': 1
    }


@needs_encoder
def test_a_missing_decoder_is_named_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setitem(sys.modules, "decord", None)
    assert decoder_problem("decord", "av") == ""
    problem = decoder_problem("decord")
    assert problem.startswith("the framework has no working video decoder (decord: ")
    assert problem.endswith('pip install "pixelproof[video]"')
