"""Which code is under test, and what it offers, whatever number it bears."""

import subprocess
from xml.etree import ElementTree

import pytest

from pixelproof.api.versions import Release, last_release
from tests.repositories import needs_git
from tests.support import break_reference, edit_copy, pixelproof, run, write

LIBRARY = """
from PIL import Image
{version}
def _open(path):
    return Image.open(path)

def load(path):
    return _open(path).convert("RGB")

def load_more(path):
    return load(path)
"""
TARGET = """
from importlib import import_module
from pixelproof import Limit, Surface, Target, each_image

def surface(name, **fields):
    connect = lambda: each_image(getattr(import_module("toy"), name))
    return Surface(name=name, layer="loader", api=name, connect=connect, forms=("path",), claim="", **fields)

TARGET = Target(name="toy", module="toy", releases=("1.0",), surfaces=(
    surface("_open", reached_by=("load",)),
    surface("load"),
    surface("load_more", versions=">=2"),
))
"""


def toy(folder, version, *edits):
    source = LIBRARY.format(version=f"__version__ = {version!r}" if version else "")
    for old, new in edits:
        source = source.replace(old, new)
    write(folder / "copy" / "toy" / "__init__.py", source)
    write(folder / "toy_target.py", TARGET)


def controls(folder, *arguments):
    return run(
        folder, "-k", "control", *arguments, target="toy_target:TARGET", PYTHONDONTWRITEBYTECODE="1"
    )


def compared(ran):
    return [each["name"] for each in ran.run["surfaces"] if each["images"]]


@pytest.mark.parametrize(
    ("version", "follows"),
    [
        ("0.8.0.dev", "0.7.0"),
        ("0.10.0.dev", "0.9.0"),
        ("0.4.1.dev3", "0.4.0"),
        ("1.0.2", "1.0.2"),
        ("2.0rc1", "1.0"),
    ],
)
def test_a_development_number_follows_the_release_before(version, follows):
    assert last_release(version) == follows


def test_the_known_releases_tell_what_came_before_a_round_number():
    assert last_release("1.0.0.dev0", ["0.1.0", "0.2.0", "1.0.0"]) == "0.2.0"
    assert last_release("1.1.0.dev0", ["1.0.1", "1.0.2"]) == "1.0.2"


def test_the_checksum_covers_more_than_the_targets_own_module(tmp_path):
    edit_copy(tmp_path, "pixelproof", "frameworks/reference/training_path.py", "\nfrom", "\nfrom")
    before = run(tmp_path, "-k", "loader and control").run["checksum"]
    edit_copy(tmp_path, "pixelproof", "frameworks/reference/training_path.py", "\nfrom", "\n\nfrom")
    assert run(tmp_path, "-k", "loader and control").run["checksum"] != before


@pytest.mark.parametrize(
    ("versions", "surely", "possibly"),
    [
        ("", True, True),
        (">=0.7", True, True),
        (">=0.8", False, True),
        (">=0.9", False, True),
        ("<0.8", False, True),
        ("<0.7", False, False),
        ("==0.7.1", False, True),
        (">0.7,<0.7.1", False, True),
    ],
)
def test_what_a_checkouts_number_tells(versions, surely, possibly):
    checkout = Release("0.8.0.dev", follows="0.7.0")
    assert (checkout.surely(versions), checkout.possibly(versions)) == (surely, possibly)


def test_a_checkout_is_tested_on_what_it_has_before_its_number_is_raised(tmp_path):
    toy(tmp_path, "1.0")
    assert compared(controls(tmp_path)) == ["_open", "load", "load_more"]


def test_what_no_release_had_may_be_missing_but_not_in_silence(tmp_path):
    toy(tmp_path, "2.0.dev", ("def load_more", "def other"))
    ran = controls(tmp_path)
    assert (ran.code, compared(ran)) == (0, ["_open", "load"]), ran
    assert "LEFT OUT load_more: this checkout does not offer it" in ran.out


def test_a_surface_that_is_there_and_broken_is_a_finding_before_any_release_had_it(tmp_path):
    toy(tmp_path, "1.0", ("return load(path)", 'return load(path).convert("RGBB")'))
    ran = controls(tmp_path)
    assert (ran.code, ran.kinds("new")) == (1, {"crash"}), ran


def test_what_a_release_had_is_an_error_with_the_way_on(tmp_path):
    toy(tmp_path, "2.0", ("def load_more", "def other"))
    ran = controls(tmp_path)
    assert ran.code == 2
    known = write(tmp_path / "known.toml", "\n".join(ran.run["errors"][0].splitlines()[-3:]))
    again = controls(tmp_path, "--known", known)
    assert (again.code, again.out.endswith("LEFT OUT load_more\n")) == (0, True), again


def test_a_new_parameter_is_a_move_and_no_finding(tmp_path):
    toy(tmp_path, "2.0", ("def load_more(path", "def load_more(path, config"))
    ran = controls(tmp_path)
    assert (ran.code, ran.run["findings"]) == (2, []), ran
    assert "leave_out.toy.load_more = " in ran.out


def test_a_private_helper_may_move_while_another_surface_reaches_it(tmp_path):
    toy(tmp_path, "2.0", ("_open", "_read"))
    ran = controls(tmp_path)
    assert (ran.code, "load still reaches that code" in ran.out) == (0, True), ran
    toy(tmp_path, "2.0", ("_open", "_read"), ("load(", "fetch("))
    assert len(controls(tmp_path).run["errors"]) == 2


@pytest.mark.parametrize(("own", "expected"), [("2.1", "2.1"), ("0.1", "2.2"), ("", "2.2")])
def test_a_stale_egg_info_does_not_beat_the_checkout(tmp_path, own, expected):
    toy(tmp_path, own)
    write(tmp_path / "copy" / "toy.egg-info" / "PKG-INFO", "Name: toy\nVersion: 0.1\n")
    write(tmp_path / "copy" / "pyproject.toml", '[project]\nname = "toy"\nversion = "2.2"')
    assert controls(tmp_path).run["version"] == expected


def git(folder, *arguments):
    who = "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    command = ["git", *who, "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@needs_git
def test_two_states_of_one_checkout_are_compared_and_not_added_up(tmp_path):
    checkout = tmp_path / "copy"
    toy(tmp_path, "2.0.dev", ("return load(path)", 'return load(path).convert("L")'))
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"], ["tag", "v2.0"]):
        git(checkout, *arguments)
    write(checkout / "report.json", "")
    before = controls(tmp_path).run
    (tmp_path / "result.json").rename(tmp_path / "before.json")
    toy(tmp_path, "2.0.dev")
    after = controls(tmp_path).run
    assert (before["commit"], before["dirty"]) == (git(checkout, "rev-parse", "HEAD"), False)
    assert (after["commit"], after["dirty"], "pillow" in after["libraries"]) == (
        before["commit"],
        True,
        True,
    )
    report = pixelproof(tmp_path, "report", "before.json", "result.json").out
    assert "  fixed   pixels-changed" in report
    assert "before: load_more, given " in report
    # The tag says that this is 2.0 or later, whatever its number says.
    toy(tmp_path, "2.0.dev", ("def load_more", "def other"))
    assert controls(tmp_path).code == 2


def test_each_set_up_error_has_its_own_name_in_junit(tmp_path):
    break_reference(tmp_path, "def load_for_patches", "def other")
    break_reference(tmp_path, "def read_manifests", "def another")
    run(tmp_path, "-k", "control", "--junit", "junit.xml")
    names = [
        case.get("name")
        for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
        if case.find("error") is not None
    ]
    assert [("resizer" in name, "dataset" in name) for name in names] == [
        (True, False),
        (False, True),
    ]
