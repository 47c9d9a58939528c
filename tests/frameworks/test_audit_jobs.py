"""Small datasets of ordinary jobs, each of which looks better or worse than it is."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixelproof import QWEN3_VL
from pixelproof.staging.encoding import data_url
from tests.audits import auditor, chart, jsonl
from tests.frameworks.user_data import model, picture, record, save, task
from tests.support import write

on = pytest.mark.on
VERL, REHEARSED = on("verl", ">=0.8"), on("verl", ">=0.8", platform="linux")
CLIPS = on("verl", "==0.9.1", platform="linux")
LIGHTNING, UNIRL = on("agentlightning", ">=1.0.2"), on("unirl", ">=0.2")
LAUNCH = "data.train_files=train.parquet", "data.train_batch_size=2"
LONG = "the prompt is really over the limit"


@pytest.fixture
def audit(tmp_path, target, capsys, monkeypatch):
    return auditor(tmp_path, target, capsys, monkeypatch)


def parquet(records, name="train.parquet"):
    return save(Path.cwd(), "verl", records, name)


def sized(*size):
    return chart(Path("{}x{}.png".format(*size)).absolute(), size)


def clip(name, frames, sound=0):
    """Write ten frames a second, beside so many seconds of silence."""
    import av

    with av.open(name, "w") as file:
        stream = file.add_stream("libx264", rate=10, width=224, height=224)
        audio = file.add_stream("aac", rate=8000, layout="mono") if sound else None
        for at in range(frames):
            image = Image.effect_mandelbrot((224, 224), (-2 + at / frames, -1, 1, 1), 50)
            file.mux(stream.encode(av.VideoFrame.from_image(image.convert("RGB"))))
        file.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "f"), "fltp", "mono")
            silence.rate, silence.pts = 8000, 0
            file.mux([*audio.encode(silence), *audio.encode()])
    return str(Path(name).absolute())


def watching(video, **options):
    return task("<video>What moves?", videos=[{"video": video, **options}])


@LIGHTNING
def test_the_rows_of_agent_lightnings_example(tmp_path, audit):
    image = data_url(sized(256, 256).read_bytes(), "PNG")
    file = jsonl(tmp_path / "a.jsonl", [{"image": image, "question": "Count?", "answer": "1"}] * 4)
    for flags in ([], ["--prompt-column", "question", "--image-column", "image"]):
        ran = audit(file, *flags)
        assert (ran.code, ran.rows, ran.run["images_checked"]) == (0, {}, 4), ran


@LIGHTNING
def test_agent_lightnings_length_limit(tmp_path, target, audit):
    images = sized(256, 256), sized(3840, 2160), sized(1900, 1900)
    file = save(tmp_path, target, [record(target, each) for each in images])
    ran = audit(file, "--max-prompt-length", 4096)
    assert (ran.code, ran.rows) == (1, dict.fromkeys([1, 2], ("lost", LONG))), ran
    ran = audit(file, "--max-prompt-length", 4096, "--processor", model(tmp_path / "m", QWEN3_VL))
    assert (ran.code, ran.rows) == (1, {1: ("lost", LONG)}), ran


@CLIPS
def test_the_positions_and_the_length_of_clips(audit):
    video = clip("a.mp4", 80)
    parquet([watching(video, fps=rate) for rate in (1, 2, 10)])
    ran = audit(*LAUNCH, "data.max_prompt_length=4096")
    assert (ran.code, ran.rows) == (1, {0: ("wrong", "verl-clip-positions"), 2: ("lost", LONG)}), (
        ran
    )


@REHEARSED
def test_a_row_that_the_agent_loop_refuses(audit, failed):
    parquet([task("Find x.", sized(*size)) for size in ((224, 224), (1024, 768))])
    ran = audit(*LAUNCH)
    assert (ran.code, ran.rows) == (1, {1: (failed, LONG)}), ran


@CLIPS
def test_a_matroska_file_that_is_cut_short(audit):
    files = clip("whole.mkv", 60), clip("cut.mkv", 60), clip("longer-sound.mkv", 20, sound=5)
    os.truncate(files[1], Path(files[1]).stat().st_size * 2 // 5)
    ran = audit(parquet(list(map(watching, files))))
    assert (ran.code, ran.rows) == (1, {1: ("wrong", "verl-video-cut-short")}), ran


@CLIPS
def test_an_mp4_with_an_edit_list_is_valid(tmp_path, audit):
    import av

    with av.open(clip("full.mp4", 60)) as old, av.open("trimmed.mp4", "w") as new:
        [source] = old.streams.video
        copy, second = new.add_stream_from_template(source), int(1 / source.time_base)
        for packet in (each for each in old.demux(source) if each.dts is not None):
            packet.pts, packet.dts, packet.stream = packet.pts - second, packet.dts - second, copy
            new.mux(packet)
    ran = audit(parquet([watching(str(tmp_path / "trimmed.mp4"))]))
    assert (ran.code, ran.rows, ran.run["images_checked"]) == (0, {}, 12), ran


@VERL
def test_without_a_limit_the_verdict_names_the_least(audit):
    mentions = [task(text) for text in ("What is an <image> tag?", "Centre my <video> in CSS.")]
    ran = audit(parquet([task("What is it?", sized(1024, 768))] * 4 + mentions))
    words = "every row arrives if the length limit is at least 1069 (the default is 512)"
    assert (ran.code, ran.rows, words in ran.out.splitlines()[-1]) == (0, {}, True), ran


@REHEARSED
def test_too_few_rows_and_an_empty_validation_set(audit):
    parquet([task("Find x.", sized(224, 224))] * 4)
    parquet([task("Find x.", sized(1024, 1024))] * 2, "val.parquet")
    ran = audit(LAUNCH[0], "data.val_files=val.parquet", "data.filter_overlong_prompts=True")
    few = "stops", "fewer rows are left than one batch needs"
    assert (ran.code, ran.rows_in("train.parquet")) == (1, {None: few}), ran
    assert ran.rows_in("val.parquet")[None] == ("stops", "no validation row is left")


@VERL
def test_a_sideways_photo_and_a_clipped_scan(tmp_path, audit):
    exif, upright = Image.Exif(), sized(448, 224)
    exif[0x0112] = 6
    with Image.open(upright) as image:
        image.rotate(90, expand=True).save("phone.jpg", exif=exif)
    Image.fromarray(np.tile(np.linspace(0, 4095, 224), (224, 1)).astype("uint16")).save("xray.png")
    images = tmp_path / "phone.jpg", tmp_path / "xray.png", upright
    ran = audit(parquet([task("?", each) for each in images]), "--write-clean", "clean")
    effects = {number: effect for number, (effect, _) in ran.rows.items()}
    assert (ran.code, effects, "1 row of 3" in ran.out) == (1, {0: "wrong", 1: "wrong"}, True), ran


@REHEARSED
def test_verl_takes_a_pattern_and_no_folder(tmp_path, audit):
    (tmp_path / "shards").mkdir()
    for number in range(2):
        parquet([task("Find x.", sized(256, 256))] * 2, f"shards/train-{number}.parquet")
    ran = audit("data.train_files=shards", LAUNCH[1])
    assert (ran.code, [*ran.rows], ran.rows[None][0]) == (1, [None], "stops"), ran
    assert "Unsupported file format: shards" in ran.out
    ran = audit("data.train_files=shards/*.parquet", LAUNCH[1])
    assert (ran.code, ran.rows, ran.run["images_checked"]) == (0, {}, 4), ran


@VERL
def test_a_key_that_first_varies_after_ten_megabytes(tmp_path, audit):
    image, size = {"image": str(sized(56, 56))}, {"resized_height": 112, "resized_width": 112}
    entries = [image | size] * 55 + [image] * 5
    ran = audit(jsonl(tmp_path / "a.jsonl", [task("?", e, notes="x" * 200_000) for e in entries]))
    expected = dict.fromkeys(range(55, 60), ("lost", "verl-null-resize-options"))
    assert (ran.code, ran.rows) == (1, expected), ran


@on("verl", "==0.9.1", platform="linux")
@pytest.mark.parametrize("is_filtered", [False, True])
def test_the_processor_overrules_the_arithmetic(audit, is_filtered):
    parquet([task("Find x.", sized(1400, 1000))] * 2)
    words = (
        "+data.mm_processor_kwargs.max_pixels=200704",
        f"data.filter_overlong_prompts={is_filtered}",
    )
    ran = audit(*LAUNCH, *words)
    assert (ran.code, ran.rows[0], ran.rows[1]) == (1, ("lost", LONG), ("lost", LONG)), ran
    assert ("longest 1,8" in ran.out, "image_patch_size=16" in ran.out) == (True, False), ran


@REHEARSED
def test_rows_that_the_agent_loop_or_the_reward_cannot_take(audit, failed):
    good = task("Find x.", sized(224, 224), agent_name="single_turn_agent")
    changes = {}, {"reward_model": None}, {"data_source": "my/charts"}, {"agent_name": None}
    parquet([good | each for each in (*changes, {"agent_name": "tool-agent"})])
    ran = audit(*LAUNCH)
    assert ran.rows == {
        1: (failed, "the reward raises TypeError"),
        2: (failed, "the reward raises NotImplementedError"),
        **dict.fromkeys([3, 4], (failed, "the agent loop raises AssertionError")),
    }, ran


@REHEARSED
def test_a_second_resize(tmp_path, audit):
    image = str(sized(512, 512))
    parquet([task("?" * n, {"image": image, "max_pixels": 4096 * n**2}) for n in (1, 2, 5)])
    ran = audit(*LAUNCH, f"actor_rollout_ref.model.path={model(tmp_path / 'm', QWEN3_VL)}")
    assert (ran.code, ran.rows) == (1, dict.fromkeys([0, 1], ("wrong", "verl-second-resize"))), ran


@VERL
def test_a_clean_copy_never_drops_every_image(tmp_path, audit):
    def chat(text, *images):
        answer = {"role": "assistant", "content": "A chart."}
        row = task(text, *images)
        return {"messages": [*row["prompt"], answer], "images": row.get("images", [])}

    records = [chat("." * n, sized(256, 256)) for n in range(4)] + [
        chat("?" * n) for n in range(1, 7)
    ]
    ran = audit(parquet(records), "--write-clean", "clean")
    assert (ran.code, "would lose valid rows" in ran.err) == (2, True), ran
    assert not (tmp_path / "clean").exists()


@REHEARSED
def test_the_stand_in_is_of_the_launched_family(audit):
    parquet([task("Find x.", sized(*size)) for size in ((256, 256), (1024, 800))])
    words = "data.max_prompt_length=1024", "data.filter_overlong_prompts=True"
    named = "actor_rollout_ref.model.path=Qwen/Qwen3-VL-8B-Instruct"
    ran = audit("--processor", "stand-in", LAUNCH[0], "data.train_batch_size=1", *words, named)
    assert (ran.code, ran.rows, "a stand-in for Qwen3-VL" in ran.out) == (0, {}, True), ran


@VERL
def test_a_processor_that_verl_does_not_support(tmp_path, audit):
    folder = model(tmp_path / "smol", QWEN3_VL)
    (folder / "video_preprocessor_config.json").unlink()
    write(folder / "config.json", json.dumps({"model_type": "idefics3"}))
    kinds = {
        "image_processor_type": "Idefics3ImageProcessor",
        "processor_class": "Idefics3Processor",
    }
    write(folder / "preprocessor_config.json", json.dumps(kinds))
    ran = audit(parquet([task("Find x.", sized(256, 256))] * 2), "--processor", folder)
    effect, cause = ran.rows[None]
    assert (ran.code, effect) == (1, "stops"), ran
    assert "Unsupported processor type: Idefics3Processor" in cause


def prompt_with(modality, uri):
    return {"prompt": "?", "media_refs": [{"modality": modality, "role": "prompt", "uri": uri}]}


@UNIRL
def test_a_clean_copy_keeps_the_path_of_a_clip(tmp_path, audit):
    picture(tmp_path, "a.png"), clip("images/a.mp4", 8)
    media = ("image", "images/a.png"), ("video", "images/a.mp4"), ("image", "gone.png")
    ran = audit(
        jsonl(tmp_path / "a.jsonl", [prompt_with(*e) for e in media]), "--write-clean", "new"
    )
    copy = map(json.loads, (tmp_path / "new" / "a.jsonl").read_bytes().splitlines())
    uris = [each["media_refs"][0]["uri"] for each in copy]
    assert (ran.code, uris) == (1, ["../images/a.png", "../images/a.mp4"]), ran


@UNIRL
def test_a_missing_clip_needs_no_decoder(tmp_path, audit):
    records = [prompt_with("video", f"never_unzipped/{n}.mp4") for n in range(100)]
    records[0] = prompt_with("image", str(sized(256, 256)))
    ran = audit(jsonl(tmp_path / "a.jsonl", records))
    expected = dict.fromkeys(range(1, 100), ("lost", "a media file is missing"))
    assert (ran.code, ran.rows) == (1, expected), ran
