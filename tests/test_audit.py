"""Audits through the reference target, and through an outside one."""

import json
import os

import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image

from pixelproof.audit.near_misses import near_miss
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.readers import formats_of
from pixelproof.audit.readers.chats import only_mentions
from pixelproof.cli import main
from pixelproof.frameworks import load_target
from tests.audits import auditor, chart, drawing, jsonl, serving
from tests.docs import blocks, commands
from tests.support import ROOT, write
from tests.support import pixelproof as command


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    return auditor(tmp_path, "reference", capsys, monkeypatch)


def rows(*images):
    return [{"id": f"q{at}", "text": "?", "images": [each]} for at, each in enumerate(images)]


def test_each_bad_file_gets_its_own_cause(tmp_path, audit):
    sound = drawing(tmp_path / "a.png", side=56).read_bytes()
    contents = {
        "cut.png": (sound[:-60], "an image is corrupt, or no image at all"),
        "a.svg": (b'<?xml version="1.0"?>\n<svg width="5"/>', "Pillow cannot read SVG"),
        "heic.jpg": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "Pillow cannot read HEIC"),
        "lfs.png": (b"version https://git-lfs.github.com/", "an image is only a Git LFS pointer"),
        "page.png": (b"<!DOCTYPE html><html>", "an image is a web page"),
    }
    for name, (content, _) in contents.items():
        (tmp_path / name).write_bytes(content)
    records = [*rows(*contents, "gone.png", "a.jpg", "a.png"), {"id": 8, "question": "?"}]
    ran = audit(jsonl(tmp_path / "train.jsonl", records))
    causes = [cause for _, cause in contents.values()]
    causes += ["an image file is missing", "an image file is missing: the extension differs"]
    expected = dict(enumerate(causes)) | {8: "the row is not in the framework's format"}
    assert (ran.code, ran.rows) == (1, {n: ("stops", why) for n, why in expected.items()}), ran
    assert ran.finding(6)["advice"].endswith("a.png")
    assert '{"id": 0, "text": "What is this?", "images": ["a.png"]}' in ran.finding(8)["advice"]
    assert "will not start" in ran.out.splitlines()[0]


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("{data}/pics/a.png\r\n", "line end"),
        ("pics/a.png", "relative to the data file"),
        ("{data}/pics/b%20c.png", "percent escapes"),
        ("/mnt/elsewhere/pics/a.png", "another folder"),
        ("{data}/pics/a", "extension"),
        ("{data}/pics\\a.png", "backslashes"),
        ("{data}/Pics/A.PNG", "letter case"),
        ("{data}/pics/cafe\u0301.png", "NFC and NFD"),
    ],
)
def test_near_misses(tmp_path, reference, words):
    files = [write(tmp_path / "pics" / name, "") for name in ("a.png", "b c.png", "caf\u00e9.png")]
    reference = reference.format(data=tmp_path)
    if os.path.exists(reference):  # noqa: PTH110
        pytest.skip("this file system takes that spelling")
    near = near_miss(reference, tmp_path / "work", tmp_path)
    assert near.file in files
    assert any(words in each for each in near.differences)
    assert near_miss(str(tmp_path / "pics" / "z.png"), tmp_path, tmp_path) is None


def test_a_picture_that_arrives_flat_is_damaged(tmp_path, audit):
    drawing(tmp_path / "clear.png", ground=(0, 0, 0, 0), mode="RGBA")
    ramp = np.linspace(0, 1, 64 * 64).reshape(64, 64)
    Image.fromarray((ramp * 60_000 + 300).astype(np.uint16)).save(tmp_path / "deep.png")
    Image.fromarray(ramp.astype(np.float32)).save(tmp_path / "floats.tif")
    Image.new("RGB", (56, 56), "black").save(tmp_path / "black.png")
    chart(tmp_path / "opaque.png", (300, 200), "RGBA")
    drawing(tmp_path / "red.png", ground=(0, 0, 0, 0), ink="red", mode="RGBA")
    names = "clear.png", "deep.png", "floats.tif", "black.png", "opaque.png", "red.png"
    ran = audit(jsonl(tmp_path / "train.jsonl", rows(*names)))
    expected = dict.fromkeys(range(3), ("wrong", "the image arrives blank"))
    expected[5] = "advisory", "transparency exposes the colours under it"
    assert (ran.code, ran.rows, ran.finding(0)["kind"]) == (1, expected, "blanked"), ran


def test_the_table_and_the_clean_copy(tmp_path, audit):
    drawing(tmp_path / "data" / "pics" / "a.png", side=56)
    records = rows("pics/a.png", "gone.png", "https://example.invalid/a.png", "pics/a.png")
    records[3]["text"] = "<image><image>"
    train = jsonl(tmp_path / "data" / "train.jsonl", records, end="\r\n")
    jsonl(tmp_path / "data" / "more" / "bad.jsonl", rows("gone.png"))
    write(tmp_path / "data" / "labels.csv", "a,b")
    before = train.read_bytes()
    ran = audit("data", "--table", "rows.parquet", "--write-clean", "out/clean")
    with (tmp_path / "rows.parquet").open("rb") as file:
        table = pyarrow.parquet.read_table(file).to_pylist()
    assert [(each["row"], each["id"], each["effect"]) for each in table] == [
        (0, "q0", "stops"),
        (1, "q1", "stops"),
        (2, "q2", "unchecked"),
        (3, "q3", "wrong"),
    ], ran
    for words in ("labels.csv: reference reads", "no row is left"):
        assert words in ran.out
    copy = (tmp_path / "out" / "clean" / "train.jsonl").read_bytes()
    assert [json.loads(line)["id"] for line in copy.splitlines()] == ["q0", "q2"]
    assert (train.read_bytes(), copy.count(b"\r\n")) == (before, 2)

    again = audit("out/clean", "--table", "rows.jsonl", "--accept-unchecked")
    assert (again.code, again.run["images_checked"]) == (0, 1), again
    assert json.loads((tmp_path / "rows.jsonl").read_bytes())["id"] == "q2"
    refusals = {
        "overwrites nothing": ["--write-clean", "out/clean"],
        "bad.jsonl: exists": ["--write-clean", "data"],
        "no --sample": ["--write-clean", "new", "--sample", "1"],
        "not a table": ["--table", train],
        "already an input": [train, "--table", train],
        "takes no key=value": ["data.max_prompt_length=5"],
    }
    for words, arguments in refusals.items():
        refused = audit("data", *arguments)
        assert (refused.code, words in refused.err) == (2, True), refused


def test_no_clean_copy_after_an_interruption(tmp_path, audit, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(WorkerPool, "check", interrupt)
    ran = audit(jsonl(tmp_path / "train.jsonl", rows("a.png")), "--write-clean", "clean")
    assert (ran.code, ran.run["complete"], (tmp_path / "clean").exists()) == (2, False, False), ran


def test_unchecked_rows_are_no_pass_unless_accepted(tmp_path, audit):
    drawing(tmp_path / "a.png", side=56)
    file = jsonl(tmp_path / "train.jsonl", rows("a.png", "https://example.invalid/a.png"))
    ran = audit(file, "--write-clean", "clean")
    assert (ran.code, "1 row could not be checked" in ran.out) == (2, True), ran
    assert "arrives" not in ran.out.splitlines()[0]
    assert len((tmp_path / "clean" / file.name).read_bytes().splitlines()) == 2
    assert [audit(file, *flag).code for flag in (["--accept-unchecked"], ["--sample", 2])] == [0, 0]


def test_sideways_and_clipped_images_are_wrong(tmp_path, audit):
    exif = Image.Exif()
    exif[0x0112] = 6
    with Image.open(chart(tmp_path / "up.png", (300, 200))) as upright:
        upright.rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    for name, top in (("xray.png", 4095), ("mask.png", 255)):
        levels = np.tile(np.linspace(0, top, 64), (64, 1)).astype(np.uint16)
        Image.fromarray(levels).save(tmp_path / name)
    ran = audit(
        jsonl(tmp_path / "train.jsonl", rows("phone.jpg", "xray.png", "mask.png", "up.png"))
    )
    causes = "the EXIF rotation is ignored", "16-bit levels are clipped at 255"
    assert (ran.code, ran.rows) == (1, {at: ("wrong", why) for at, why in enumerate(causes)}), ran


def test_a_json_array_in_a_jsonl_is_named(tmp_path, audit):
    drawing(tmp_path / "a.png", side=56)
    ran = audit(write(tmp_path / "train.jsonl", json.dumps(rows("a.png", "a.png"), indent=1)))
    causes = {cause for _, cause in ran.rows.values()}
    assert (ran.code, causes) == (1, {"the file is one JSON array, not JSON lines"}), ran


def test_many_files_fit_a_screen(tmp_path, audit):
    image = str(drawing(tmp_path / "a.png", side=56))
    for number in range(60):
        jsonl(tmp_path / "data" / f"{number}.jsonl", rows(image))
        write(tmp_path / "data" / f"{number}.csv", "a,b")
    ran = audit("data", "--write-clean", "clean")
    assert (ran.code, len(ran.out.splitlines()) < 30) == (0, True), ran
    assert (ran.out.count("and 55 more files"), len(ran.run["audit"]["jobs"][0]["files"])) == (
        3,
        60,
    )


@pytest.mark.parametrize(
    ("text", "is_mention"),
    [
        ("What does the <image> tag do in SVG?", True),
        ("Explain `<image>` to me.", True),
        ('Is "<image>" a word?', True),
        ("Fix this: <image></image>", True),
        ("<image>Which colour?", False),
        ("Look at <image> and count.", False),
        ("Describe the <image> in a word.", False),
        ("<image> What is an <image> tag?", False),
    ],
)
def test_a_tag_that_is_only_mentioned(text, is_mention):
    assert only_mentions(text) == is_mention


def test_no_image_compared_is_no_pass(tmp_path, audit):
    ran = audit(jsonl(tmp_path / "train.jsonl", [{"id": 0, "text": "?", "picture": "a.png"}]))
    assert (ran.code, "no image was compared" in ran.out) == (2, True), ran


def test_audits_of_different_files_add_up(tmp_path, audit, capsys, monkeypatch):
    image = str(drawing(tmp_path / "a.png", side=56))
    for name, images in (("one", ["gone.png", image]), ("two", [image] * 3)):
        monkeypatch.chdir(jsonl(tmp_path / name / "train.jsonl", rows(*images)).parent)
        audit("train.jsonl", "--json", tmp_path / f"{name}.json")
    monkeypatch.chdir(tmp_path)
    assert main(["report", "one.json", "two.json", "--html", "a.html", "--markdown", "a.md"]) == 0
    assert "will not start; 5 rows read, 4 images compared" in capsys.readouterr().out
    for page in ("a.html", "a.md"):
        assert "an image file is missing" in (tmp_path / page).read_text(encoding="utf-8")
    assert "thumbnails of your images" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_audits_of_one_file_are_compared(tmp_path, audit, capsys):
    def report(*names):
        assert main(["report", *(f"{name}.json" for name in names)]) == 0
        return capsys.readouterr().out

    drawing(tmp_path / "a.png", side=56)
    file = jsonl(tmp_path / "train.jsonl", rows("b.png", "a.png", "a.png"))
    audit("train.jsonl", "--json", "before.json")
    drawing(tmp_path / "b.png", side=56)
    audit(file, "--json", "restored.json")
    audit(file, "--json", "sample.json", "--sample", "1")
    jsonl(file, rows("a.png", "https://example.invalid/a.png", "train.jsonl"))
    audit(file, "--json", "edited.json")

    said = report("before", "restored")
    assert "fixed   an image file is missing" in said
    assert "before: will not start (train.jsonl: row 0); now: none" in said
    assert "run 2: the data loads, and every row arrives; 3 rows read" in said
    assert "6 rows" not in said
    assert "broke   an image is corrupt" in report("before", "edited")
    assert "fixed" not in report("before", "sample").replace(str(tmp_path), "")
    assert "no change" in report("before", "before")


@pytest.fixture
def server(tmp_path):
    with serving(drawing(tmp_path / "served.png", side=56)) as started:
        yield started


def test_nothing_is_fetched_unless_allowed(tmp_path, audit, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    host, requests = server
    records = rows(f"http://{host}/a.png", f"http:/{host}/a.png", "served.png")
    # The library takes a dict's keys for references, where the audit sees none.
    records.append({"id": 3, "text": "?", "images": {f"http://{host}/a.png": 1}})
    ran = audit(jsonl(tmp_path / "train.jsonl", records))
    assert ({n: effect for n, (effect, _) in ran.rows.items()}, requests) == (
        dict.fromkeys([0, 1, 3], "unchecked"),
        [],
    ), ran
    allowed = audit(jsonl(tmp_path / "train.jsonl", records[:1]), "--allow-remote")
    assert (allowed.code, allowed.run["images_checked"], len(requests)) == (0, 1, 2), allowed


def test_the_guide_to_a_data_format(tmp_path):
    *_, library, target = blocks(ROOT / "docs" / "extending.md", "python")
    write(tmp_path / "tinydata.py", library)
    write(tmp_path / "tinydata_target.py", target)
    drawing(tmp_path / "a.png", side=56)
    jsonl(
        tmp_path / "train.jsonl",
        [{"caption": "?", "file": name} for name in ("a.png", "b.png", "a.png")],
    )
    _, (words, _) = commands(ROOT / "docs" / "extending.md")
    ran = command(tmp_path, *words, "--json", "result.json")
    found = [(each["row"], each["kind"], each["reason"]) for each in ran.run["findings"]]
    assert (ran.code, found) == (1, [(1, "row-dropped", "an image file is missing")]), ran


@pytest.mark.parametrize(
    "name", ["verl", "unirl", "agentlightning", "trl", "ms-swift", "reference"]
)
def test_a_format_reads_what_it_writes(name):
    from pixelproof.api.data_format import JobOptions, value_at
    from pixelproof.audit.user_rows import EXAMPLE

    assert formats_of(load_target(name))
    for format in formats_of(load_target(name)):
        record = format.record(EXAMPLE)
        stored = format.row(record, JobOptions())
        assert ["a.png" in str(value_at(record, place)) for place in stored.images] == [True]
        assert stored.flaw is None or stored.flaw.only_explains
