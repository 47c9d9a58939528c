"""Audits of datasets with planted faults."""

import json
import os
import sys

import pytest

from pixelproof.staging.stage import data_url
from tests.frameworks.user_data import picture, record, save
from tests.support import execute, pixelproof

on = pytest.mark.on
# 20,000 by hand; a tenth of that has the same faults, and keeps CI short.
ROWS = int(os.environ.get("PIXELPROOF_TEST_ROWS", "2000"))
OWN_PASS = """
import sys
from pixelproof.targets.verl.rl import rl_dataset_opener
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
            (True, "the EXIF rotation is ignored"),
        ),
        (picture(folder, "deep.png", mode="I;16"), (True, "16-bit levels are clipped at 255")),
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

    ran = audit(
        tmp_path,
        target,
        file,
        "--max-prompt-length",
        "300",
        "--max-pixels",
        "1000000",
        "--html",
        "page.html",
    )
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
def test_clean_photos_give_no_finding(tmp_path, target):
    sizes = [(1024, 768), (600, 900), (1279, 721), (640, 480)] * 3
    photos = [picture(tmp_path, f"{n}.jpg", n, size, format="JPEG") for n, size in enumerate(sizes)]
    save(tmp_path, target, [record(target, each) for each in photos])
    ran = audit(tmp_path, target, ".", "--sample", "10")
    assert (ran.code, ran.run["findings"], ran.run["images_checked"]) == (0, [], 10), ran


@on("unirl", "==0.1.0")
def test_padding_is_a_finding(tmp_path, target):
    picture(tmp_path, "small.png"), picture(tmp_path, "wide.png", size=(84, 56))
    file = save(
        tmp_path, target, [record(target, "images/small.png"), record(target, "images/wide.png")]
    )
    ran = audit(tmp_path, target, file)
    assert (ran.code, rows_of(ran)) == (1, {0: (False, "unirl-zero-padding")}), ran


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
        {("bom.jsonl", 0, "a byte order mark is not claimed")} if target == "unirl" else set()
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
def test_rows_that_fail_only_together_and_remote_files_in_other_columns(tmp_path, target):
    row = record(target, picture(tmp_path, "a.png"))
    line = save(tmp_path, target, [row], "joined.jsonl").read_bytes()
    (tmp_path / "joined.jsonl").write_bytes(line * 2 + b"\xef\xbb\xbf" + line * 2)
    save(tmp_path, target, [row | {"thumb": {"bytes": None, "path": "https://example.invalid/a"}}])
    ran = audit(tmp_path, target, ".")
    assert (ran.code, rows_of(ran)) == (
        1,
        {None: (False, "these rows load apart, but not together")},
    ), ran
    assert "1 unchecked" in ran.out


@on("verl", "==0.9.1")
def test_a_photo_that_makes_its_line_too_long(tmp_path, target):
    photo = data_url(picture(tmp_path, "a.png", size=(640, 480)).read_bytes(), "PNG")
    records = [record(target, each) for each in (picture(tmp_path, "b.png"), photo)]
    ran = audit(tmp_path, target, save(tmp_path, target, records, "train.jsonl"))
    assert [(f["row"], f["known_id"]) for f in ran.run["findings"]] == [(1, "verl-lone-jsonl-line")]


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
