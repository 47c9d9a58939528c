"""tools/wine/run, with shell scripts in place of Wine and the installers."""

import os
import sys

import pytest

from tests.support import ROOT, execute, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the script is for Debian")
SILENT = ("wineserver", "x86_64-w64-mingw32-as", "x86_64-w64-mingw32-ld")
PROGRAMS = dict.fromkeys(SILENT, "") | {
    "wine": 'echo "wine $*"; [[ "$*" != *"--target $FAILING "* ]]',
    "wineboot": 'mkdir -p "$WINEPREFIX/dosdevices"',
    "winepath": 'echo "$2"',
    "micromamba": 'while [ "$1" != -p ]; do shift; done; mkdir -p "$2/Lib/site-packages"',
    "uv": 'if [ "$2" = compile ]; then echo "$PINS"; else echo installing; [ "$PINS" != broken ]; fi',
}


@pytest.fixture
def wine(tmp_path):
    for name, body in PROGRAMS.items():
        write(tmp_path / "bin" / name, f"#!/bin/bash\n{body}\n").chmod(0o755)
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def run_parts(*parts, failing="none", pins="a==1"):
        command = ["bash", ROOT / "tools" / "wine" / "run", "home", *parts]
        return execute(tmp_path, command, PATH=path, FAILING=failing, PINS=pins)

    return run_parts


def test_it_goes_on_after_a_part_fails_and_names_that_part(wine):
    ran = wine("verl", "unirl", failing="verl")
    assert (ran.code, ran.err) == (1, "Failed under Wine: verl\n"), ran
    assert "--target unirl" in ran.out


def test_a_part_that_cannot_be_installed_fails_and_is_not_run(wine):
    ran = wine("verl", "unirl", pins="broken")
    assert (ran.code, ran.err) == (1, "Failed under Wine: verl unirl\n"), ran
    assert "--target" not in ran.out


def test_packages_are_installed_again_only_when_the_pins_change(wine):
    runs = [wine("unirl", pins=pins) for pins in ("a==1", "a==1", "a==2")]
    assert [(ran.code, "installing" in ran.out) for ran in runs] == [
        (0, True),
        (0, False),
        (0, True),
    ]
