"""No data in an audited folder is passed over."""

import os
import sys
from pathlib import Path

import pytest

from pixelproof.audit.data_files import find
from tests.audits import auditor, drawing, jsonl
from tests.support import write

links = pytest.mark.skipif(sys.platform == "win32", reason="a link takes a privilege there")


@pytest.fixture
def data(tmp_path):
    image = str(drawing(tmp_path / "a.png", side=56))
    return jsonl(tmp_path / "data" / "a.jsonl", [{"id": 0, "text": "?", "images": [image]}]).parent


def found_in(folder, target="reference"):
    found = find([folder], target)
    return [each.name for each in found.files], [Path(each).name for each in found.unread]


@links
def test_linked_folders_are_read_once(data):
    more = write(data.parent / "more" / "b.jsonl", "").parent
    for link, goal in {data / "more": more, data / "same": more, more / "back": data}.items():
        link.symlink_to(goal)
    (data / "gone.png").symlink_to("nowhere")
    assert found_in(data) == (["a.jsonl", "b.jsonl"], [])


@links
def test_a_link_into_a_hidden_folder_is_read(data):
    (data / "more").symlink_to(write(data / ".store" / "b.jsonl", "").parent)
    assert found_in(data) == (["a.jsonl", "b.jsonl"], [])


@links
@pytest.mark.parametrize(
    ("name", "goal"), [("v1.2", "gone"), ("loop", "loop"), ("up", ".."), ("b.jsonl", "gone")]
)
def test_a_link_that_cannot_be_followed_is_named(data, name, goal):
    (data / name).symlink_to(goal)
    assert found_in(data) == (["a.jsonl"], [name])


def test_an_unreadable_folder_is_named(data, monkeypatch):
    def scandir(path, real=os.scandir):  # root can list any folder
        if Path(path).name in ("locked", ".locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    (data / "locked").mkdir(), (data / ".locked").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert found_in(data) == (["a.jsonl"], ["locked"])


@pytest.mark.parametrize(
    "name", ["b.JSONL", "b.jsonl.zst", "b.JSON.GZ", "b.jsonl.bz2", "b.ndjson", "b.Parquet"]
)
def test_rows_under_another_suffix_are_named(data, name):
    write(data / name, "")
    assert found_in(data) == (["a.jsonl"], [name])


def test_other_files_are_no_error(data):
    for name in ("labels.csv", "images.tar.gz", "info.json", "._a.jsonl", "a.jsonl.bak", "LICENSE"):
        write(data / name, "")
    assert found_in(data) == (["a.jsonl"], [])


def test_unread_data_gives_exit_code_2_and_no_clean_copy(data, capsys, monkeypatch):
    audit = auditor(data.parent, "reference", capsys, monkeypatch)
    write(data / "b.jsonl.zst", "")
    ran = audit("data")
    assert (ran.code, ran.run["images_checked"]) == (2, 1), ran
    assert "b.jsonl.zst was not read" in ran.out
    assert (audit("data", "--write-clean", "clean").code, Path("clean").exists()) == (2, False)
