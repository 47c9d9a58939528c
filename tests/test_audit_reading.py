"""The parts of an audit that need no framework."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from pixelproof.audit.evidence import is_remote
from pixelproof.audit.reading import chunks, survey
from pixelproof.cli import main

ROWS = [{"prompt": f"café {number}", "images": []} for number in range(600)]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]
VARIANTS = {
    "clean.jsonl": "\n".join(LINES) + "\n",
    "bom.jsonl": "\ufeff" + "\n".join(LINES),
    "crlf.jsonl": "\r\n".join(LINES) + "\r\n",
    "blank.jsonl": "\n \n" + "\n\n".join(LINES) + "\n\n",
    "array.json": "\ufeff" + json.dumps(ROWS, indent=1),
    "lines.json": "\n".join(LINES),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_alike(tmp_path, name):
    file = tmp_path / name
    file.write_bytes(VARIANTS[name].encode())
    read = list(chunks(file, range(600), 1000))
    assert survey(file, [("prompt",)], 1000) == 600
    assert [line.parse() for chunk in read for line in chunk.rows] == ROWS
    assert [number for chunk in read for number in chunk.numbers] == list(range(600))


def test_a_line_over_the_limit_is_one_row(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": "' + b"x" * 5000 + b'"}\n{"a": 1}\n')
    [chunk] = chunks(tmp_path / "a.jsonl", range(2), 100)
    assert [line.text for line in chunk.rows] == [None, b'{"a": 1}\n']


def test_a_sample_of_a_parquet_keeps_its_row_numbers(tmp_path):
    with (tmp_path / "a.parquet").open("wb") as file:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), file, row_group_size=50)
    [chunk] = chunks(tmp_path / "a.parquet", {3, 77, 400}, 1000)
    assert (chunk.numbers, chunk.rows.to_pylist()) == ([3, 77, 400], [ROWS[3], ROWS[77], ROWS[400]])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (
            "a.jsonl",
            b'{"question": 1, "pics": []}\n',
            "no column 'prompt'; its columns are question, pics",
        ),
        (
            "a.jsonl",
            b'{"prompt": 1, "pics": []}\n',
            "no column 'images'; its columns are prompt, pics",
        ),
        ("a.jsonl", b"a,b\n1,2\n", "no line is a UTF-8 JSON object"),
        ("a.jsonl", b"\n", "holds no rows"),
        ("a.json", b"[{", "cannot be read as json"),
        ("a.parquet", b'{"prompt": 1}\n', "cannot be read as parquet"),
        ("a.csv", b"a,b\n", "wrong kind of file; verl reads .parquet"),
    ],
)
def test_the_wrong_file(tmp_path, capsys, name, content, words):
    (tmp_path / name).write_bytes(content)
    assert main(["audit", str(tmp_path / name), "--target", "verl"]) == 2
    said = capsys.readouterr().err
    assert name in said
    assert words in said


@pytest.mark.parametrize(
    "value",
    [
        "https://h/a.png",
        " HTTP://h/a",
        "s3://b/a",
        "file://h/a",
        "file:////h/a",
        "\\\\h\\a",
        "//h/a",
        "zip://a::https://h/a",
    ],
)
def test_remote_references(value):
    assert is_remote(value)


@pytest.mark.parametrize(
    "value",
    [
        "/a.png",
        "C:\\a.png",
        "C://a.png",
        "\\\\?\\C:\\a",
        "http_a/a::b.png",
        "file:///C:/a",
        "file://localhost/a",
        "data:image/png;base64,AA//",
    ],
)
def test_local_references(value):
    assert not is_remote(value)
