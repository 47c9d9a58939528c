"""The parts of an audit that need no worker."""

import json
import sys
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

from pixelproof.audit.chunks import chunks
from pixelproof.audit.remote import is_remote
from pixelproof.audit.survey import survey
from pixelproof.cli import main

ROWS = [{"prompt": f"café {number}", "images": []} for number in range(600)]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]
VARIANTS = {
    "clean.jsonl": "\n".join(LINES) + "\n",
    "bom.jsonl": "\ufeff" + "\n".join(LINES),
    "crlf.jsonl": "\r\n".join(LINES) + "\r\n",
    "cr.jsonl": "\r".join(LINES) + "\r",
    "blank.jsonl": "\n \n" + "\n\n".join(LINES) + "\n\n",
    "array.json": "\ufeff" + json.dumps(ROWS, indent=1),
    "array.jsonl": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"prompts": ROWS, "name": "x"}),
    "lines.json": "\n".join(LINES),
}


def parquet(path, rows, **options):
    with path.open("wb") as file:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file, **options)
    return path


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_alike(tmp_path, name):
    file = tmp_path / name
    file.write_bytes(VARIANTS[name].encode())
    read = list(chunks(file, range(600), 1000))
    assert survey(file, 1000).rows == 600
    assert [line.parse() for chunk in read for line in chunk.lines] == ROWS
    assert [number for chunk in read for number in chunk.numbers] == list(range(600))


def test_a_line_over_the_limit_is_one_row_and_is_never_held(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": "' + b"x" * 20_000_000 + b'"}\n{"a": 1}\n')
    tracemalloc.start()
    large, small = chunks(tmp_path / "a.jsonl", range(2), 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (large.numbers, large.is_too_large, small.lines[0].parse()) == ([0], True, {"a": 1})
    assert peak < 10_000_000


def test_a_sample_of_a_parquet_keeps_its_row_numbers(tmp_path):
    file = parquet(tmp_path / "a.parquet", ROWS, row_group_size=50)
    [chunk] = chunks(file, {3, 77, 400}, 1000)
    assert (chunk.numbers, chunk.table.to_pylist()) == (
        [3, 77, 400],
        [ROWS[3], ROWS[77], ROWS[400]],
    )


def test_a_parquet_row_over_the_limit_comes_alone_and_empty(tmp_path):
    rows = [{"n": n, "bytes": b"x" * (300_000 if n == 40 else 9)} for n in range(80)]
    file = parquet(tmp_path / "a.parquet", rows, row_group_size=60)
    before, large, after = chunks(file, range(80), 200_000)
    assert (large.numbers, large.is_too_large) == ([40], True)
    assert before.table.to_pylist() + after.table.to_pylist() == rows[:40] + rows[41:]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.jsonl", b'{"q": 1, "pics": []}\n', "no column 'prompt'; its columns are q, pics"),
        ("a.jsonl", b"a,b\n1,2\n", "no line is a UTF-8 JSON object"),
        ("a.jsonl", b"\n", "contains no rows"),
        ("a.json", b"[{", "cannot be read as json"),
        ("a.parquet", b'{"prompt": 1}\n', "cannot be read as parquet"),
        ("a.JSONL", b"{}\n", "in lower case"),
        ("a.csv", b"a,b\n", "wrong kind of file; verl reads .parquet"),
    ],
)
def test_the_wrong_file(tmp_path, capsys, name, content, words):
    (tmp_path / name).write_bytes(content)
    assert main(["audit", str(tmp_path / name), "--target", "verl"]) == 2
    said = capsys.readouterr().err
    assert name in said
    assert words in said


@pytest.mark.parametrize("split", ["", "train"])
def test_a_folder_from_save_to_disk(tmp_path, capsys, split):
    (tmp_path / split).mkdir(exist_ok=True)
    for name in ("dataset_info.json", "state.json", "data-00000-of-00001.arrow"):
        (tmp_path / split / name).write_bytes(b'{"citation": ""}')
    assert main(["audit", str(tmp_path), "--target", "verl"]) == 2
    said = capsys.readouterr().err
    assert "this is a save_to_disk folder" in said
    assert "to_parquet" in said


@pytest.mark.parametrize(
    "value",
    [
        *("https://h/a.png", " HTTP://h/a", "http:/h/a", "http:h/a", "ht\ttp://h/a", "http:\\\\h"),
        *("s3://b/a", "hf:/datasets/a", "file://h/a", "file:////h/a"),
        *("zip://a::https://h/a", "a.png::http:/h/a"),
    ],
)
def test_remote_references(value):
    assert is_remote(value)


@pytest.mark.parametrize(
    "value",
    [
        *("/a.png", "C:\\a.png", "C://a.png", "\\\\?\\C:\\a", "http_a/a::b.png"),
        *("file:///C:/a", "file://localhost/a", "data:image/png;base64,AA//"),
    ],
)
def test_local_references(value):
    assert not is_remote(value)


@pytest.mark.parametrize("value", ["//data/a.png", "\\\\data\\a.png"])
def test_two_slashes_name_a_host_only_on_windows(value):
    assert is_remote(value) == (sys.platform == "win32")
