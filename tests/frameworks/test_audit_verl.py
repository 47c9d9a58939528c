"""Audits of VERL's files: the user's own job, and datasets that look sound and are not."""

import json
import sys

import numpy as np
import pytest
from PIL import Image

from pixelproof import QWEN3_VL
from pixelproof.staging.video_files import encode_clip
from tests.audits import auditor, drawing, jsonl, serving
from tests.frameworks.user_data import picture, record, save, task
from tests.support import write

pytestmark = pytest.mark.on("verl", ">=0.8")
MISSING = "an image file is missing"
ANSWER = {"role": "assistant", "content": "Teal."}


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    return auditor(tmp_path, "verl", capsys, monkeypatch)


def parquet(folder, records, name="train.parquet"):
    folder.mkdir(exist_ok=True)
    return save(folder, "verl", records, name)


def row(image, text="What is this?"):
    return record("verl", image, text)


def asking(text, **columns):
    return {"prompt": [{"role": "user", "content": text}], **columns}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take these spellings")
def test_rows_that_look_sound(tmp_path, audit):
    data = tmp_path / "data"
    sound = drawing(data / "pics" / "a.png", side=56)
    drawing(data / "pics" / "caf\u00e9.png", side=56)
    drawing(data / "fig%201.png", "circle")
    Image.new("RGB", (1920, 1080), "teal").save(data / "screen.png")
    near = [f"{data}/pics\\a.png", "pics/a.png", f"{data}/pics/A.PNG"]
    near += [f"{data}/pics/cafe\u0301.png", f"{sound}\n"]
    records = [
        *map(row, near),
        row(drawing(data / "fig 1.png").as_uri()),
        row(write(data / "dot.svg", '<svg xmlns="http://www.w3.org/2000/svg"/>')),
        asking("<image>Which colour?", images=[]),
        row(drawing(data / "white.png", ground=(0, 0, 0, 0), ink="white", mode="RGBA")),
        row(f"/{sound}"),
        row(data / "screen.png"),
    ]
    parquet(data, records)
    parquet(data, [asking("2 + 2?")], "maths.parquet")
    jsonl(data / "more.jsonl", [row(sound)] * 2)
    ran = audit(data)
    causes = [ran.rows[number][1] for number in range(5)]
    assert len(set(causes)) == 5, ran
    for number, words in enumerate(["backslash", "data file", "case", "NFD", "line end"]):
        assert words in causes[number]
        assert f"{data}/pics/" in ran.finding(number)["advice"]
    assert {number: found for number, found in ran.rows.items() if number > 4} == {
        5: ("wrong", "verl-uri-escapes"),
        6: ("lost", "Pillow cannot read SVG"),
        7: ("wrong", "the <image> marks do not match the images"),
        8: ("wrong", "the image arrives blank"),
    }
    assert (ran.code, ran.run["surfaces"][0]["rows"]) == (1, 14)
    for words in ("A limit of 2763", "train.parquet, row 10", "default of 512 would lose 1 row"):
        assert words in ran.out


def test_a_text_file_beside_an_image_file(tmp_path, audit):
    parquet(tmp_path, [row(picture(tmp_path, "a.png"))])
    parquet(tmp_path, [asking("2 + 2?")], "maths.parquet")
    ran = audit(".")
    assert (ran.code, ran.rows, ran.run["surfaces"][0]["rows"]) == (0, {}, 2), ran


def test_a_column_with_the_image_feature(tmp_path, audit):
    import datasets
    import pyarrow.parquet

    clear = drawing(tmp_path / "clear.png", ground=(0, 0, 0, 0), mode="RGBA")
    features = datasets.Dataset.from_list([asking("?")]).features
    features["images"] = datasets.Sequence(datasets.Image())
    with serving(clear) as (host, requests):
        stored = [{"bytes": clear.read_bytes()}, {"path": f"http:/{host}/a.png"}]
        records = [asking("<image>?", images=[each]) for each in stored]
        table = pyarrow.Table.from_pylist(records, features.arrow_schema)
        pyarrow.parquet.write_table(table, "train.parquet")
        ran = audit("train.parquet")
    assert (ran.code, ran.rows[0], requests) == (1, ("wrong", "the image arrives blank"), []), ran
    assert ran.rows[1][0] == "unchecked"


def test_urls_with_a_password_and_a_signature(tmp_path, audit, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving(picture(tmp_path, "a.png"), "Basic bWU6aHVudGVyMg==") as (host, _):
        logins = ("me:hunter2", "you:hunter2")
        urls = [f"http://{login}@{host}/a.png?sig=hunter2" for login in logins]
        ran = audit(parquet(tmp_path, list(map(row, urls))), "--allow-remote")
    assert (ran.rows, ran.run["images_checked"]) == ({1: ("lost", "a URL cannot be fetched")}, 1), (
        ran
    )
    assert "hunter2" not in ran.out + ran.err + json.dumps(ran.run)


def test_malformed_files_and_files_that_clash(tmp_path, audit):
    image = str(picture(tmp_path, "a.png"))
    inline = [{"type": "image", "image": image}, {"type": "text", "text": "?"}]
    openai = [{"type": "image_url", "image_url": {"url": image}}, {"type": "text", "text": "?"}]
    parquet(tmp_path, [row(image)], "a.parquet")
    parquet(tmp_path, [asking(inline)], "inline.parquet")
    parquet(tmp_path, [asking(openai)], "openai.parquet")
    parquet(tmp_path, [{"prompt": "<image>?", "images": [image]}] * 3, "string.parquet")
    parquet(tmp_path, [asking("<image>?", images=json.dumps([image]))], "text.parquet")
    ran = audit(".", "--write-clean", "clean")
    assert ran.rows_in("inline.parquet") == {
        0: ("lost", "verl-inline-null-image"),
        None: ("stops", "these files load apart, but not together"),
    }
    assert "image_url part" in ran.rows_in("openai.parquet")[0][1]
    string = "lost", "prompt is a string; VERL needs a list of {role, content}"
    assert ran.rows_in("string.parquet") == dict.fromkeys(range(3), string)
    assert ran.rows_in("text.parquet") == {0: ("lost", "the images are not a list")}
    assert (ran.code, (tmp_path / "clean").exists()) == (2, False)


def test_a_clash_far_into_a_jsonl(tmp_path, audit):
    file = jsonl(tmp_path / "train.jsonl", [asking("2 + 2?")] * 300)
    file.write_bytes(file.read_bytes() + b"\xef\xbb\xbf" + file.read_bytes())
    ran = audit(file)
    assert ran.rows == {None: ("stops", "these rows load apart, but not together")}, ran
    assert "row 300 is the first" in ran.out


def test_a_row_that_only_the_stand_in_calls_too_long_is_kept(tmp_path, audit):
    wordy = row(picture(tmp_path, "a.png"), "Describe the picture in plain words. " * 20)
    large = row(picture(tmp_path, "b.png", size=(672, 672)))
    broken = row("gone.png", "Describe the picture in plain words. " * 20)
    file = parquet(tmp_path, [wordy, large, broken, row(tmp_path / "images" / "a.png")])
    ran = audit(file, "--max-prompt-length", "512", "--write-clean", "clean")
    assert [ran.rows[number][0] for number in range(3)] == ["unchecked", "lost", "lost"], ran
    assert "stand-in counts its text by the byte" in ran.rows[0][1]
    assert "803 tokens" in ran.finding(0)["actual"]
    assert "train.parquet: 2 rows of 4" in ran.out


def test_the_patch_size_of_the_filter(tmp_path, audit):
    model = tmp_path / "model"
    for name, content in QWEN3_VL.files().items():
        write(model / name, content if isinstance(content, str) else json.dumps(content))
    file = parquet(tmp_path, [task("Colour?", picture(tmp_path, "a.png", size=(720, 720)))])
    ran = audit(file, "--processor", model, "--max-prompt-length", "512")
    assert (ran.code, ran.rows) == (1, {0: ("lost", "verl-filter-patch-size")}), ran
    assert "A limit of 557 would keep them all" in ran.out
    config = (
        f"data:\n  train_files: {file}\n  filter_overlong_prompts: true\n  image_patch_size: 14"
    )
    write(tmp_path / "job.yaml", config)
    overrides = "data.image_patch_size=16", f"actor_rollout_ref.model.path={model}"
    overrides += "data.train_batch_size=1", "--accept-unchecked"  # Windows rehearses nothing
    ran = audit("--config", "job.yaml", *overrides)
    assert (ran.code, "stand-in" in ran.out) == (0, False), ran


@pytest.mark.skipif(sys.platform != "linux", reason="a rehearsal is tried only on Linux")
def test_a_launch_command(tmp_path, audit, failed):
    images = picture(tmp_path, "a.png"), "gone.png", picture(tmp_path, "b.png", size=(672, 672))
    records = [row(each) for each in images] + [asking("Long. " * 60, images=[])]
    secrets = [
        "WANDB_API_KEY=hunter2-one",
        "+ray_kwargs.ray_init.runtime_env.env_vars.MINE=hunter2-two",
    ]
    records = [
        task("") | {"q": each["prompt"], "pics": each["images"], "extra_info": {"index": 70 + at}}
        for at, each in enumerate(records)
    ]
    file, _ = parquet(tmp_path, records), parquet(tmp_path, records[:1], "val.parquet")
    launch = [
        *("algorithm.adv_estimator=grpo", "data.train_files=['train.parquet']"),
        *("data.val_files=val.parquet", "data.prompt_key=q", "data.image_key=pics"),
        *("data.max_prompt_length=300", "+trainer.mine=1", "trainer.logger=[console]"),
        *secrets,
        "data.train_batch_size=3",
    ]
    ran = audit(*launch[:3], "--table", "rows.jsonl", *launch[3:], "--write-clean", "clean")
    effects = {number: effect for number, (effect, _) in ran.rows.items()}
    assert (ran.code, effects) == (1, {1: failed, 2: failed, 3: "unchecked"}), ran
    assert "hunter2" not in ran.out + ran.err + json.dumps(ran.run)
    table = map(json.loads, (tmp_path / "rows.jsonl").read_bytes().splitlines())
    assert [(each["id"], each["tokens"]) for each in table] == [(71, None), (72, 648), (73, 417)]
    import pyarrow.parquet

    original, copy = map(pyarrow.parquet.read_table, (file, tmp_path / "clean" / file.name))
    assert copy.equals(original.take([0, 3]), check_metadata=True)

    ran = audit(*launch, "data.filter_overlong_prompts=True")
    effects = {number: effect for number, (effect, _) in ran.rows.items()}
    assert effects == {1: "lost", 2: "lost", 3: "unchecked", None: "stops"}, ran
    refused = audit(*launch, "data.no_such_key=1")
    assert (refused.code, "no_such_key" in refused.err) == (2, True), refused
    for word in (
        "trainer.mine2=hunter2",
        "+a.b=hunter2=)",
        "+a.b=[hunter2",
        "+a.b='${hunter2'",
        "trainer.x='hunter2'",
    ):
        refused = audit(*launch, word)
        assert (refused.code, "hunter2" in refused.err) == (2, False), refused


def test_sft_files(tmp_path, audit):
    def chat(text, images):
        return {"messages": [{"role": "user", "content": text}, ANSWER], "images": images}

    small, large = ([{"image": str(picture(tmp_path, f"{n}.png", size=(n, n)))}] for n in (56, 448))
    records = [chat("<image>?", small), chat("Name one.", None), chat("Name two.", [])]
    file = parquet(tmp_path, [*records, chat("<image>?", large), records[0]])
    ran = audit(file, "--prompt-column", "messages", "--write-clean", "clean")
    assert (ran.code, "would lose valid rows" in ran.err) == (2, True), ran
    assert not (tmp_path / "clean").exists()
    expected = {1: "verl-sft-null-images", 2: "verl-sft-collator-text-first"}
    assert ran.rows == {number: ("crashes", cause) for number, cause in expected.items()}, ran
    ran = audit(f"data.train_files={file}", "data.max_length=100", "data.truncation=right")
    assert ran.rows[3] == ("crashes", "the prompt is really over the limit"), ran


def clips(folder):
    """Rows with sound and bad files, and rows with lists of frames."""
    frames = [
        drawing(folder / f"{n}.png", ground=(30 * n, 0, 0), ink="white", side=112) for n in range(7)
    ]
    content = encode_clip([np.asarray(Image.open(each)) for each in frames], "mp4", 3)
    (folder / "sound.mp4").write_bytes(content)
    (folder / "cut.mp4").write_bytes(content[:200])
    (folder / "a b.mp4").write_bytes(content)
    names = [str(folder / name) for name in ("sound.mp4", "gone.mp4", "cut.mp4")]
    names.append((folder / "a b.mp4").as_uri())
    lists = [list(map(str, frames)), [str(frames[0]), "gone.png"]]
    return (
        [asking("<video>?", videos=[{"video": each}]) for each in some] for some in (names, lists)
    )


@pytest.mark.skipif(sys.platform != "linux", reason="decord is tried only on Linux")
def test_video_rows(tmp_path, audit, monkeypatch):
    files, lists = clips(tmp_path)
    ran = audit(parquet(tmp_path, files))
    expected = {1: "a video file is missing", 2: "a video is corrupt, or no video at all"}
    expected[3] = "verl-video-uri-escapes"
    assert ran.rows == {number: ("lost", cause) for number, cause in expected.items()}, ran
    assert ran.run["images_checked"] == 4
    ran = audit(parquet(tmp_path, lists, "lists.parquet"))
    assert (ran.rows, ran.run["images_checked"]) == ({1: ("lost", MISSING)}, 8), ran
    monkeypatch.setenv("FORCE_QWENVL_VIDEO_READER", "torchvision")
    assert "no video decoder is installed" in audit("train.parquet").rows[0][1]
