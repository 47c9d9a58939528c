"""--write-clean: complete copies or none, and a parquet's ids, codecs and types."""

import sys

import pyarrow
import pyarrow.parquet
import pytest

from pixelproof.api.errors import UsageError
from pixelproof.audit.chunks import chunks
from pixelproof.audit.parquet_copy import write_parquet, writer_settings
from tests.audits import drawing, jsonl
from tests.support import execute, pixelproof, write

duckdb, pandas = map(pytest.importorskip, ("duckdb", "pandas"))
KILLED_IN_THE_SECOND_FILE = """
import os, sys
from pixelproof.audit import clean_copy
from pixelproof.cli import main

def write_lines(stream, lines, real=clean_copy.write_lines, calls=[]):
    real(stream, lines)
    stream.flush()
    calls.append(1)
    if len(calls) == 2:
        os._exit(9)

clean_copy.write_lines = write_lines
main(sys.argv[1:])
"""
UNDECLARED_FILES = """
from dataclasses import replace
from pixelproof import StoredRow
from pixelproof.audit.readers.reference import FORMATS
from pixelproof.frameworks.reference import TARGET as REFERENCE

[FORMAT] = FORMATS

def row(record, options):
    return StoredRow(unchecked="audio") if "audio" in record else FORMAT.row(record, options)

TARGET = replace(REFERENCE, formats=(replace(FORMAT, row=row),))
"""
ROW = {"id": 0, "text": "?", "images": ["a.png"]}


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_copy_leaves_no_file_under_its_final_name(tmp_path, exists):
    drawing(tmp_path / "data" / "a.png", side=56)
    for name in "ab":
        jsonl(tmp_path / "data" / f"{name}.jsonl", [ROW]).chmod(0o600)
    if exists:
        write(tmp_path / "clean" / "notes.txt", "mine")
    words = ["audit", "data", "--target", "reference", "--write-clean", "clean", "--scratch", "."]
    killed = execute(tmp_path, [sys.executable, "-c", KILLED_IN_THE_SECOND_FILE, *words])
    assert (killed.code, list(tmp_path.glob("clean/*.jsonl"))) == (9, []), killed
    assert (tmp_path / "clean").exists() == exists
    assert pixelproof(tmp_path, *words).code == 0
    for name in ("a.jsonl", "b.jsonl"):
        original, copy = tmp_path / "data" / name, tmp_path / "clean" / name
        assert copy.read_bytes() == original.read_bytes().replace(b"a.png", b"../data/a.png")
        assert copy.stat().st_mode == original.stat().st_mode


def test_a_reference_that_the_target_does_not_declare_is_refused(tmp_path):
    drawing(tmp_path / "a.png", side=56)
    write(tmp_path / "a.wav", ""), write(tmp_path / "mine.py", UNDECLARED_FILES)
    jsonl(tmp_path / "a.jsonl", [ROW, {"id": 1, "text": "?", "audio": "a.wav"}])
    ran = pixelproof(tmp_path, "audit", "a.jsonl", "--target", "mine:TARGET", "--write-clean", "c")
    assert (ran.code, "'a.wav' in row 1" in ran.err) == (2, True), ran
    assert not [*tmp_path.glob("c"), *tmp_path.glob(".pixelproof*")]


def without_row_1(file):
    [chunk] = chunks(file, {0, 2}, 10**6)
    copy = file.with_name("copy.parquet")
    with copy.open("wb") as stream:
        write_parquet(stream, file, [(chunk.numbers, chunk.table)], has_gaps=True)
    return copy


def columns(file):
    group = pyarrow.parquet.read_metadata(file).row_group(0).to_dict()["columns"]
    return [(each["path_in_schema"], each["physical_type"], each["compression"]) for each in group]


@pytest.mark.parametrize(
    "index",
    [
        pandas.RangeIndex(3),
        pandas.RangeIndex(100, 130, 10, name="uid"),
        pandas.RangeIndex(3, name="text"),
        pandas.Index(["a", "b", "c"], name="uid"),
    ],
)
def test_a_pandas_index_stays(tmp_path, index):
    frame = pandas.DataFrame({"text": list("xyz"), "kind": pandas.Categorical(list("pqp"))}, index)
    frame.to_parquet(tmp_path / "a.parquet", compression="zstd")
    copy = without_row_1(tmp_path / "a.parquet")
    pandas.testing.assert_frame_equal(pandas.read_parquet(copy), frame.iloc[[0, 2]])
    assert {codec for _, _, codec in columns(copy)} == {"ZSTD"}


@pytest.mark.parametrize(
    "options",
    [
        {"compression": {"n": "gzip", "images.list.element.bytes": "zstd", "at": "lz4"}},
        {"compression": "brotli", "use_compliant_nested_type": False},
        {"compression": "none", "use_deprecated_int96_timestamps": True},
    ],
)
def test_codecs_types_and_metadata_stay(tmp_path, options):
    times = pyarrow.array([1, 2, 3], pyarrow.timestamp("ns"))
    table = pyarrow.table({"n": [1, 2, 3], "images": [[{"bytes": b"x"}]] * 3, "at": times})
    table, file = table.replace_schema_metadata({"huggingface": "{}"}), tmp_path / "a.parquet"
    with pyarrow.parquet.ParquetWriter(file, table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"licence": "MIT"})
    copy = without_row_1(file)
    assert columns(copy) == columns(file)
    assert pyarrow.parquet.read_table(copy).equals(pyarrow.parquet.read_table(file).take([0, 2]))
    metadata = pyarrow.parquet.read_metadata(copy).metadata
    assert (metadata[b"huggingface"], metadata[b"licence"]) == (b"{}", b"MIT")


def from_duckdb(file, values):
    duckdb.sql(f"COPY (SELECT {values} FROM range(3)) TO '{file}' (FORMAT parquet, CODEC zstd)")
    return file


def test_duckdbs_usual_types_stay(tmp_path):
    values = (
        "1 a, 2::BIGINT b, 3::UTINYINT c, 1.5::DECIMAL(4,1) d, DATE '2020-01-01' e, [{'x': 'y'}] f, "
        "TIMESTAMP '2020-01-01' g, MAP {'k': 1} h, 'x'::BLOB i, uuid() j, TIME '01:00' k, NULL l"
    )
    file = from_duckdb(tmp_path / "a.parquet", values)
    original, copy = (duckdb.read_parquet(str(each)) for each in (file, without_row_1(file)))
    assert (copy.types, copy.fetchall()) == (original.types, original.fetchall()[::2])


@pytest.mark.parametrize("value", ["INTERVAL 3 DAY", "[{'inner': INTERVAL 3 DAY}]"])
def test_a_type_that_would_change_is_refused(tmp_path, value):
    with pytest.raises(UsageError, match=r"a\.parquet: .* the column wait.* Interval"):
        writer_settings(from_duckdb(tmp_path / "a.parquet", f"1 n, {value} wait"))
