"""The tests in cases/regressions/, what they state, and the defects that need one."""

import ast
import re
from functools import cache

from packaging.version import Version

from pixelproof.api.versions import installed_version, within
from pixelproof.frameworks import load_target
from pixelproof.known.cases import BUNDLED, read_catalogue
from pixelproof.known.defects import defects_of, in_range
from tests.support import ROOT


def newest_release(target):
    pinned = (file.stem.split("-")[1] for file in ROOT.glob(f"releases/{target}-*.txt"))
    return max(pinned, key=Version)


NEWEST = {target: newest_release(target) for target in ("verl", "agentlightning", "unirl")}
REGRESSIONS = sorted(file.stem.replace("_", "-") for file in BUNDLED.glob("regressions/*.py"))
# For a live defect that no short file can show with the framework alone: its id, and why not.
NO_TEST: dict[str, str] = {}


@cache
def defects(target):
    return list(defects_of(load_target(target), read_catalogue([BUNDLED]).defects))


def live_defects(target):
    """Those of the newest release, on any platform and with any dependencies."""
    return [each for each in defects(target) if within(NEWEST[target], each.versions)]


def is_live(defect, version):
    """Whether it shows here. An entry that names an engine needs that engine to be installed."""
    return in_range(defect, version) and all(map(installed_version, defect.dependencies))


def file_of(name):
    return BUNDLED / "regressions" / f"{name.replace('-', '_')}.py"


def statements(name):
    """The labelled lines of a test's docstring, by their labels."""
    docstring = ast.get_docstring(ast.parse(file_of(name).read_bytes()))
    return dict(re.findall(r"^(Versions|Expected|Actual): +(.+)", docstring, re.M))
