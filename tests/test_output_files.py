"""Reports and tables never damage a user's files."""

import os
import stat
import sys

import pytest

from pixelproof.api.errors import UsageError
from pixelproof.cli import main
from pixelproof.known.output_files import write_atomically
from tests.audits import auditor, drawing, jsonl
from tests.support import ROOT, write

STORED = str(ROOT / "tests" / "format-1" / "result.json")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_mode_stays(tmp_path, mode):
    file = write(tmp_path / "a.md", "old")
    file.chmod(mode)
    assert main(["report", STORED, "--markdown", str(file)]) == 0
    assert (stat.S_IMODE(file.stat().st_mode), file.read_bytes()[:12]) == (mode, b"# pixelproof")


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="only root can give files away")
def test_the_owner_stays(tmp_path):
    file = write(tmp_path / "a.md", "old")
    os.chown(file, 1234, 4321)
    write_atomically(file, "new")
    assert (file.stat().st_uid, file.stat().st_gid, file.read_bytes()) == (1234, 4321, b"new")


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_stays_a_link(tmp_path, link):
    link(write(tmp_path / "real", "old"), tmp_path / "link")
    write_atomically(tmp_path / "link", "new")
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == dict.fromkeys(
        ("real", "link"), b"new"
    )


@posix
def test_a_link_to_itself_is_refused(tmp_path):
    (tmp_path / "a.md").symlink_to("a.md")
    assert main(["report", STORED, "--markdown", str(tmp_path / "a.md")]) == 2
    assert (tmp_path / "a.md").is_symlink()


def test_a_read_only_file_is_refused(tmp_path, capsys):
    file = write(tmp_path / "a.md", "old")
    file.chmod(0o444)
    assert main(["report", STORED, "--markdown", str(file)]) == 2
    assert "a.md: cannot be written: it is read-only" in capsys.readouterr().err
    with pytest.raises(UsageError, match="read-only"):
        write_atomically(file, "new")
    assert file.read_bytes() == b"old"


@pytest.mark.parametrize("option", ["--json", "--html", "--markdown"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("val.json", b'\xef\xbb\xbf[\r\n {"prompt": "?"}]'),
        ("val.json", '{"prompts": ["?"]}'.encode("utf-16")),
        ("train.JSONL", b"7\n"),
        ("train", b'{"prompt": "?"}\n'),
        ("labels.csv", b"a,b\n"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
    ],
)
def test_a_report_replaces_no_data(tmp_path, capsys, option, name, content):
    (tmp_path / name).write_bytes(content)
    assert main(["report", STORED, option, str(tmp_path / name)]) == 2
    assert f"{name}: is a data file" in capsys.readouterr().err
    assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize("option", ["--json", "--html", "--markdown"])
def test_a_report_replaces_a_report_under_any_name(tmp_path, option):
    assert [main(["report", STORED, option, str(tmp_path / "a.jsonl")]) for _ in "12"] == [0, 0]


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_table_replaces_only_a_table(tmp_path, capsys, monkeypatch, suffix):
    import pyarrow.parquet

    audit = auditor(tmp_path, "reference", capsys, monkeypatch)
    records = [{"id": 0, "text": "?", "images": ["a.png"], "file": "a.png", "row": 0}]
    jsonl(tmp_path / "train.jsonl", records), jsonl(tmp_path / "other" / "val.jsonl", records)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), "other/val.parquet")
    dataset = tmp_path / "other" / f"val{suffix}"
    before = dataset.read_bytes()
    refused = audit("train.jsonl", "--table", dataset)
    assert (refused.code, "not a table" in refused.err, dataset.read_bytes()) == (2, True, before)

    (tmp_path / "other").rename(tmp_path / ".other")
    assert audit(".", "--table", f"rows{suffix}").code == 1
    drawing(tmp_path / "a.png", side=56)
    # The table is in the audited folder: first with a row, and then with none.
    assert [audit(".", "--table", f"rows{suffix}").code for _ in "12"] == [0, 0]
