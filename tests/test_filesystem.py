import os
import sys

import pytest

from pixelproof.api.filesystem import name_objection, path_objection
from pixelproof.strategies.names import NAME_CLASSES


@pytest.mark.parametrize(
    ("name", "refused_on"),
    [
        ("frame 50% 中文.png", set()),
        ("a?b.png", {"win32"}),
        ("a:b.png", {"win32"}),
        ("nul.png", {"win32"}),
        ("COM1", {"win32"}),
        ("null.png", set()),
        ("a.", {"win32"}),
        ("a ", {"win32"}),
        ("a\udce9", {"win32", "darwin"}),
        ("長" * 86, {"linux", "darwin", "win32"}),
        ("..", {"linux", "darwin", "win32"}),
    ],
    ids=range(11),
)
def test_names_that_a_platform_cannot_hold(name, refused_on):
    assert {
        each for each in ("linux", "darwin", "win32") if name_objection(name, each)
    } == refused_on


def test_windows_paths_end_at_260_characters():
    assert not path_objection("C:\\" + "r" * 100, "n" * 155, "win32")
    assert "260" in path_objection("C:\\" + "r" * 100, "n" * 156, "win32")
    assert not path_objection("/" + "r" * 100, "n" * 200, "linux")


def test_this_file_system_holds_every_name_that_we_say_it_does(tmp_path):
    held = [n for n in NAME_CLASSES.values() if not path_objection(str(tmp_path), f"99/{n}")]
    for number, name in enumerate(held):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / name).write_bytes(b"x")
        # macOS may hand a name back in another normal form.
        assert sys.platform == "darwin" or os.listdir(tmp_path / str(number)) == [name]  # noqa: PTH208
    assert len(held) > 25
