"""Audits of datasets with planted faults."""

import json
import os
import sys

import numpy as np
import pytest
from PIL import Image

from pixelproof.staging.encoding import data_url
from pixelproof.staging.video_files import encode_clip
from tests.audits import auditor, chart, drawing, jsonl
from tests.frameworks.user_data import picture, record, save
from tests.support import edit_copy, execute, pixelproof

on = pytest.mark.on
# 20,000 by hand; a tenth of that has the same faults, and keeps CI short.
ROWS = int(os.environ.get("PIXELPROOF_TEST_ROWS", "2000"))
OWN_PASS = """
import sys
from pixelproof.frameworks.verl.rl_dataset import rl_dataset_opener
dataset = rl_dataset_opener()([sys.argv[1]], max_prompt_length=300)
print(sorted(set(range(int(sys.argv[2]))) - set(dataset.dataframe["number"])))
"""


def audit(folder, target, *arguments, **extra):
    return pixelproof(
        folder, "audit", "--target", target, "--json", "result.json", *arguments, **extra
    )


def rows_of(ran):
    findings = ran.run["findings"]
    return {f["row"]: (f["status"] == "advisory", f["known_id"] or f["reason"]) for f in findings}


def planted(folder, target):
    """Each fault's image, and what the audit should say of its row."""
    cut, empty = picture(folder, "cut.png"), picture(folder, "empty.png")
    cut.write_bytes(cut.read_bytes()[:3000])
    empty.write_bytes(b"")
    ramp = folder / "ramp.png"
    Image.fromarray(np.arange(56 * 56, dtype=np.uint16).reshape(56, 56)).save(ramp)
    corrupt, uris = (
        "an image is corrupt, or no image at all",
        {"verl": "verl", "agentlightning": "agl"},
    )
    faults = [
        (folder / "images" / "gone.png", (False, "an image file is missing")),
        (cut, (False, corrupt)),
        (empty, (False, corrupt)),
        (
            picture(folder, "turned.jpg", format="JPEG", orientation=3),
            (False, "the EXIF rotation is ignored"),
        ),
        (picture(folder, "deep.png", mode="I;16"), (False, "the image arrives blank")),
        (ramp, (False, "16-bit levels are clipped at 255")),
        (picture(folder, "huge.png", size=(1100, 1000)), (True, "the row is over --max-pixels")),
    ]
    if target != "verl":
        faults += [
            (
                picture(folder, "clear.png", mode="RGBA"),
                (True, "transparency exposes the colours under it"),
            )
        ]
    if target in uris:
        picture(folder, "c%20d.png", seed=9)
        faults += [
            (picture(folder, name).as_uri(), (False, f"{uris[target]}-uri-escapes"))
            for name in ("a b.png", "c d.png")
        ]
    if target == "verl":
        faults += [
            (
                picture(folder, "long.png", size=(672, 672)),
                (False, "the prompt is really over the limit"),
            )
        ]
    return faults


@on("verl", ">=0.6.1,!=0.7.*")  # the filter of 0.7 counts no image tokens, and keeps the long row
@on("unirl")
@on("agentlightning", ">=1.0.2")
def test_exactly_the_planted_rows(tmp_path, target):
    sound = [picture(tmp_path, f"{number}.png", number) for number in range(50)]
    records = [record(target, sound[number % 50]) for number in range(ROWS)]
    faults, expected = planted(tmp_path, target), {}
    for at, number in enumerate([0, 1, *range(255, ROWS, ROWS // 25), ROWS - 1]):
        image, expected[number] = faults[at % len(faults)]
        records[number] = record(target, image)
    records[7] = record(target, "https://example.invalid/a.png")
    file = save(
        tmp_path, target, [each | {"number": number} for number, each in enumerate(records)]
    )
    before = file.read_bytes()

    limit = [] if target == "unirl" else ["--max-prompt-length=300"]
    ran = audit(tmp_path, target, file, *limit, "--max-pixels=1000000", "--html=page.html")
    assert (ran.code, rows_of(ran)) == (1, expected), ran
    assert (
        ran.run["surfaces"][0]["not_applicable"][
            "a remote image; --allow-remote opens http and https URLs"
        ]
        == 1
    )
    assert all(each["advice"] and each["file"] == str(file) for each in ran.run["findings"])
    assert "data:image/png" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert file.read_bytes() == before
    if target == "verl":
        assert "wrong-image" in ran.kinds("known")
        # The rows that the audit withheld are made sound for the framework's own pass.
        withheld = {7} | {
            each["row"] for each in ran.run["findings"] if each["kind"] == "too-large"
        }
        save(
            tmp_path,
            target,
            [(records[8] if n in withheld else r) | {"number": n} for n, r in enumerate(records)],
        )
        own = execute(
            tmp_path,
            [sys.executable, "-c", OWN_PASS, file, ROWS],
            HF_DATASETS_CACHE=str(tmp_path),
            TMPDIR=str(tmp_path),
            HF_HUB_OFFLINE="1",
            OMP_NUM_THREADS="1",
        )
        dropped = [each["row"] for each in ran.run["findings"] if each["kind"] == "row-dropped"]
        assert json.loads(own.out.splitlines()[-1]) == dropped


@on("verl", "!=0.7.0")
@on("unirl", ">=0.2")
@on("agentlightning", ">=1.0.2")
@on("trl")
@on("ms-swift")
def test_sound_photos_charts_and_screenshots_give_no_finding(tmp_path, target):
    sizes = [(1024, 768), (600, 900), (1279, 721), (640, 480)] * 2
    photos = [picture(tmp_path, f"{n}.jpg", n, size, format="JPEG") for n, size in enumerate(sizes)]
    looks = [((1920, 1080), "RGBA"), ((801, 333), "RGB"), ((640, 480), "P"), ((90, 41), "L")]
    photos += [chart(tmp_path / f"{mode}.png", size, mode) for size, mode in looks]
    photos.append(drawing(tmp_path / "drawing.png", side=500))
    save(tmp_path, target, [record(target, each) for each in photos])
    ran = audit(tmp_path, target, ".")
    assert (ran.code, ran.run["findings"], ran.run["images_checked"]) == (0, [], 13), ran


@pytest.fixture
def audit_here(tmp_path, target, capsys, monkeypatch):
    return auditor(tmp_path, target, capsys, monkeypatch)


@on("unirl")
def test_what_belongs_to_a_whole_manifest(tmp_path, target, version, audit_here):
    picture(tmp_path, "a.png"), picture(tmp_path, "wide.png", size=(84, 56))
    drawing(tmp_path / "clear.png", ground=(0, 0, 0, 0), mode="RGBA")
    row = record(target, "images/a.png")
    twice = [row | {"prompt_id": f"p{number % 299}"} for number in range(300)]
    jsonl(tmp_path / "ids.jsonl", twice)
    jsonl(tmp_path / "block.jsonl", [row] * 8 + [{"prompt": "A hat."}])
    jsonl(tmp_path / "sizes.jsonl", [row] * 8 + [record(target, "images/wide.png")])
    jsonl(tmp_path / "cr.jsonl", [row] * 2, end="\r")
    jsonl(tmp_path / "fatal.jsonl", [row, row | {"media": ["images/a.png"]}])
    jsonl(tmp_path / "skipped.jsonl", [{"prompt": "A hat."}, {"question": "?"}, {"prompt": ""}])
    jsonl(tmp_path / "clear.jsonl", [record(target, "clear.png")])
    jsonl(tmp_path / "val.json", [[record(target, "gone.png")]])
    jsonl(tmp_path / "info.json", [{"licence": "MIT"}])
    ran = audit_here(".")
    is_old = version < "0.2"
    expected = {
        "ids.jsonl": {299: ("advisory" if is_old else "crashes", "an id is used twice")},
        "block.jsonl": {8: ("crashes", "text rows cannot share a batch with image rows")},
        "sizes.jsonl": dict.fromkeys(range(8) if is_old else (), ("wrong", "unirl-zero-padding")),
        "cr.jsonl": {},
        "fatal.jsonl": {1: ("stops", "media contains a string; UniRL needs a dict")},
        "skipped.jsonl": dict.fromkeys([1, 2], ("lost", "the row has no prompt")),
        "clear.jsonl": {0: ("wrong", "the image arrives blank")},
        "val.json": {0: ("crashes", "an image file is missing")},
    }
    assert {name: ran.rows_in(name) for name in expected} == expected, ran
    assert (ran.code, list(ran.run["audit"]["jobs"][0]["left_out"])) == (1, ["info.json"])
    assert "must be a dict" in ran.out
    assert "silently" not in ran.out


@on("unirl", ">=0.2")
def test_a_clean_copy_keeps_the_references_of_unchecked_rows(tmp_path, audit_here):
    def media(*kinds):
        return [{"modality": kind, "role": "prompt", "uri": f"images/{kind}"} for kind in kinds]

    for name in ("image", "video", "audio"):
        picture(tmp_path, name)
    kinds = [["image"], ["video"], ["audio", "image"]]
    jsonl(tmp_path / "rl.jsonl", [{"prompt": "?", "media_refs": media(*each)} for each in kinds])
    question = {"role": "user", "content": [{"type": "image", "image": "images/image"}]}
    chat = {"messages": [question, {"role": "assistant", "content": "Teal."}]}
    jsonl(tmp_path / "sft.jsonl", [chat, chat | {"media": media("video")}])
    ran = audit_here("rl.jsonl", "sft.jsonl", "--write-clean", "clean")
    assert [each["effect"] for each in ran.affected] == ["unchecked"] * 3, ran
    for name in ("rl.jsonl", "sft.jsonl"):
        old, new = ((each / name).read_bytes() for each in (tmp_path, tmp_path / "clean"))
        assert new == old.replace(b'"images/', b'"../images/')


@on("unirl", ">=0.2")
def test_a_collator_that_fails_only_in_company(tmp_path, target):
    old = 'prompts = [item["prompt"] for item in batch]'
    edit_copy(tmp_path, "unirl", "data/data_source.py", old, f"assert len(batch) < 3; {old}")
    file = save(tmp_path, target, [record(target, picture(tmp_path, "a.png"))] * 3)
    ran = audit(tmp_path, target, file)
    assert (ran.code, [each["kind"] for each in ran.run["findings"]]) == (1, ["crash"] * 3), ran


@on("unirl", ">=0.2")
def test_clips_and_prompt_images(tmp_path, target):
    frames = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), dtype=np.uint8)
    for storage in ("npy", "mkv"):
        (tmp_path / f"a.{storage}").write_bytes(encode_clip(list(frames), storage, 2))

    def row(modality, role, uri):
        return {"prompt": "?", "media": [{"modality": modality, "role": role, "uri": str(uri)}]}

    jsonl(tmp_path / "a.jsonl", [row("video", "condition", name) for name in ("a.npy", "a.mkv")])
    jsonl(
        tmp_path / "b.jsonl", [row("image", "prompt", picture(tmp_path, "a.png")), {"prompt": "?"}]
    )
    ran = audit(tmp_path, target, "a.jsonl", "b.jsonl")
    assert (ran.code, ran.run["findings"], ran.run["images_checked"]) == (0, [], 11), ran
    old = "return _normalize_video_frames(frames, uri=uri)"
    edit_copy(tmp_path, "unirl", "utils/video.py", old, f"{old}.flip(0)")
    ran = audit(tmp_path, target, "a.jsonl")
    assert [each["kind"] for each in ran.run["findings"]] == ["frames-changed"] * 2, ran


@on("unirl", ">=0.2")
@on("agentlightning", "==1.0.2")
def test_a_layout_whose_images_are_not_read(tmp_path, audit_here):
    messages = [{"role": "user", "content": "<image>?"}, {"role": "assistant", "content": "Teal."}]
    ran = audit_here(jsonl(tmp_path / "a.jsonl", [{"messages": messages, "images": ["gone.png"]}]))
    assert (ran.code, ran.rows[0][0], "<image> mark" in ran.rows[0][1]) == (1, "wrong", True), ran


@on("trl")
@on("ms-swift")
def test_other_frameworks(tmp_path, target, audit_here):
    clear = drawing(tmp_path / "clear.png", ground=(0, 0, 0, 0), mode="RGBA")
    records = [record(target, each) for each in (picture(tmp_path, "a.png"), "gone.png", clear)]
    ran = audit_here(save(tmp_path, target, records), "--write-clean", "clean")
    assert ran.rows == {
        1: ("crashes" if target == "trl" else "lost", "an image file is missing"),
        2: ("wrong", "the image arrives blank"),
    }, ran
    assert audit_here("clean").code == 0


@on("verl", "==0.9.1")
@on("unirl", "==0.2.0")
@on("agentlightning", "==1.0.2")
def test_variants_of_a_jsonl(tmp_path, target):
    image = picture(tmp_path, "a.png")
    clean = save(tmp_path, target, [record(target, image, "Café?")] * 3, "clean.jsonl").read_bytes()
    variants = {
        "bom": b"\xef\xbb\xbf" + clean,
        "crlf": clean.replace(b"\n", b"\r\n"),
        "blank": b"\n" + clean.replace(b"\n", b"\n\n"),
        "broken": clean + b'{"prompt": \n' + clean,
    }
    for name, content in variants.items():
        (tmp_path / f"{name}.jsonl").write_bytes(content)
    ran = audit(tmp_path, target, ".", LC_ALL="C.UTF-8")
    expected = {("broken.jsonl", 3, "the line is not UTF-8 JSON")}
    expected |= (
        {("bom.jsonl", 0, "the file starts with a byte order mark")} if target == "unirl" else set()
    )
    assert {
        (each["file"], each["row"], each["reason"]) for each in ran.run["findings"]
    } == expected, ran
    assert ran.run["surfaces"][0]["rows"] == 19


@on("verl", "==0.9.1")
def test_embedded_images_other_columns_and_an_awkward_file_name(tmp_path, target):
    content = picture(tmp_path, "a.png").read_bytes()
    prompt = [{"role": "user", "content": "<image>?"}]
    records = [
        {"q": prompt, "pics": [{"bytes": each, "path": "a.png"}]}
        for each in (content, b"junk", content)
    ]
    file = save(tmp_path, target, records, "part[1].parquet")
    ran = audit(tmp_path, target, file, "--image-column", "pics", "--prompt-column", "q")
    assert rows_of(ran) == {
        None: (False, "verl-data-file-glob"),
        1: (False, "an image is corrupt, or no image at all"),
    }, ran


@on("verl", "==0.9.1")
def test_a_remote_file_in_another_column(tmp_path, target):
    row = record(target, picture(tmp_path, "a.png"))
    save(tmp_path, target, [row | {"thumb": {"bytes": None, "path": "https://example.invalid/a"}}])
    ran = audit(tmp_path, target, ".")
    assert (ran.code, "1 unchecked" in ran.out, "no row could be" in ran.out) == (2, True, True), (
        ran
    )


@on("verl", "==0.9.1")
def test_a_photo_that_makes_its_line_too_long(tmp_path, target):
    photo = data_url(picture(tmp_path, "a.png", size=(640, 480)).read_bytes(), "PNG")
    records = [record(target, each) for each in (picture(tmp_path, "b.png"), photo)]
    ran = audit(tmp_path, target, save(tmp_path, target, records, "train.jsonl"))
    assert [(f["row"], f["known_id"]) for f in ran.run["findings"]] == [(1, "verl-long-jsonl-line")]


@on("unirl", "==0.2.0")
def test_what_the_data_source_turns_down(tmp_path, target):
    row = record(target, picture(tmp_path, "a.png"))
    ran = audit(
        tmp_path,
        target,
        save(tmp_path, target, [row | {"prompt_id": "cats/1"}, {"prompt": "Text."}, row]),
    )
    assert {each["row"]: each["kind"] for each in ran.run["findings"]} == {
        0: "crash",
        1: "refused",
    }, ran
    remote = save(tmp_path, target, [record(target, "https://example.invalid/a.png")])
    assert "no row could be checked" in audit(tmp_path, target, remote).out
