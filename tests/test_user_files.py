"""A user's own code under `user_files.protect`. That lasts, so each test has its own process."""

import sys

import pytest

from tests.support import execute, write

START = """
import glob, os, pathlib, tempfile
from pixelproof.audit import user_files

tempfile.tempdir = os.path.abspath("../ours")
user_files.protect(pathlib.Path(tempfile.tempdir))
"""


@pytest.fixture
def protected(tmp_path):
    def printed_by(code):
        (tmp_path / "ours").mkdir()
        write(tmp_path / "theirs" / "cache" / "old.txt", "Old.")
        done = execute(tmp_path / "theirs", [sys.executable, "-c", START + code])
        assert done.code == 0, done
        assert [file.name for file in (tmp_path / "theirs").rglob("*")] == ["cache", "old.txt"]
        return done.out.splitlines()

    return printed_by


def test_a_folder_is_made_twice(protected):
    code = """
for _ in range(2):
    os.makedirs("new/below", exist_ok=True)
print(os.path.isdir("new/below"), os.access("new", os.W_OK), os.listdir("new"))
"""
    assert protected(code) == ["True True ['below']"]


def test_a_folder_lists_what_was_written_into_it(protected):
    code = """
pathlib.Path("cache/new.txt").write_text("New.")
print(sorted(os.listdir("cache")))
print(sorted(open(name).read() for name in glob.glob("cache/*.txt")))
print(sorted(file.read_text() for file in pathlib.Path().rglob("*.txt")))
print(sorted(name for _, _, names in os.walk(".") for name in names))
"""
    names, texts = "['new.txt', 'old.txt']", "['New.', 'Old.']"
    assert protected(code) == [names, texts, texts, names]


def test_only_a_miss_of_a_moved_file_is_blamed_on_us(protected):
    code = """
os.mkdir("data")
for error in (
    "RuntimeError: Parent directory data does not exist.",
    "FileNotFoundError: Failed to open local file 'data/rows.parquet'",
    "KeyError: 'data'",
    f"FileNotFoundError: No such file or directory: '{os.path.abspath('data_v2')}'",
):
    print(user_files.explains(error))
"""
    assert protected(code) == ["True", "True", "False", "False"]
