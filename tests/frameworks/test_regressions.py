"""Each test in cases/regressions/ fails as it states, and passes where its defect is not."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest

from pixelproof.api.versions import installed_version, within
from pixelproof.frameworks import load_target
from tests.frameworks.fixes import FIXES, NO_FIX
from tests.regressions import NEWEST, REGRESSIONS, defects, file_of, is_live, statements
from tests.support import edit_copy, execute, write

# One interpreter for all the scripts: each would spend ten seconds on the import.
DRIVER = """
import json, pathlib, runpy, sys, unittest
errors = {}
for script in map(pathlib.Path, sys.argv[1:]):
    try:
        runpy.run_path(str(script), run_name="__main__")
    except unittest.SkipTest:
        pass
    except Exception as error:
        errors[script.stem] = f"{type(error).__name__}: {error}"
pathlib.Path("errors.json").write_text(json.dumps(errors))
"""


def on_newest(test):
    for target, version in NEWEST.items():
        test = pytest.mark.on(target, f"=={version}")(test)
    return test


def needs_a_later_transformers(defect):
    """Whether its script calls a method that Transformers 4 does not have."""
    return defect.id == "agl-image-time-scaled" and within(installed_version("transformers"), "<5")


@pytest.fixture
def tested(target, version):
    """The defects with a test, but for those whose code this release does not have yet."""
    offered = {s.name for s in load_target(target).surfaces if within(version, s.versions)}
    return [
        defect
        for defect in defects(target)
        if defect.id in REGRESSIONS and offered & set(defect.surfaces)
        if version == NEWEST[target] or within(version, defect.versions)
        if not needs_a_later_transformers(defect)
    ]


def python(folder, *arguments, names):
    """Run Python on copies of these tests, where pixelproof cannot be imported."""
    write(folder / "copy" / "pixelproof" / "__init__.py", "raise ImportError")
    files = [write(folder / file_of(n).name, file_of(n).read_text(encoding="ascii")) for n in names]
    temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP", "HF_HOME"), str(folder))
    command = [sys.executable, *arguments, *files]
    return execute(folder, command, **temporary, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def errors_as_scripts(folder, names):
    done = python(folder, "-c", DRIVER, names=names)
    assert done.code == 0, done
    errors = json.loads((folder / "errors.json").read_bytes())
    return {stem.replace("_", "-"): error for stem, error in errors.items()}


def endings_under_pytest(folder, names):
    """Return for each test its failure or its reason to skip: nothing, if it passed."""
    done = python(folder, "-m", "pytest", "--junitxml=junit.xml", names=names)
    assert done.code in (0, 1), done
    return {
        test.get("classname").replace("_", "-"): [ending.get("message") for ending in test]
        for test in ElementTree.parse(folder / "junit.xml").iter("testcase")
    }


def fails_here(defect, version):
    is_skipped = sys.platform == "win32" and "not on Windows" in statements(defect.id)["Versions"]
    return is_live(defect, version) and not is_skipped


@pytest.mark.on("verl", ">=0.8")
@pytest.mark.on("agentlightning", ">=1.0.2")
@pytest.mark.on("unirl")
def test_each_script_fails_as_it_states(tmp_path, tested, version):
    """Three dots in a test's `Actual:` stand for any text."""
    errors = errors_as_scripts(tmp_path, [each.id for each in tested])
    assert set(errors) == {each.id for each in tested if fails_here(each, version)}, errors
    for name, error in errors.items():
        stated = ".*".join(map(re.escape, statements(name)["Actual"].split("...")))
        assert re.search(stated, error), f"{name}: {error}"


@on_newest
def test_those_that_fail_here_pass_on_a_fixed_copy(tmp_path, tested, version):
    names = [each.id for each in tested if fails_here(each, version) and each.id not in NO_FIX]
    if within(installed_version("transformers"), ">=5.3,<5.6"):  # all frames get one time there
        names = [name for name in names if name != "verl-clip-positions"]
    for package, file, old, new in dict.fromkeys(edit for name in names for edit in FIXES[name]):
        edit_copy(tmp_path, package, file, old, new)
    assert endings_under_pytest(tmp_path, names) == {name: [] for name in names}
