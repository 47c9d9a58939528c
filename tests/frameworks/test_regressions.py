"""Each test in cases/regressions/ fails as it states, and passes where its defect is not."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest

from pixelproof.model.versions import within
from pixelproof.targets import load_target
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


@pytest.fixture
def tested(target, version):
    """The defects with a test, but for those whose code this release does not have yet."""
    offered = {s.name for s in load_target(target).surfaces if within(version, s.versions)}
    return [
        defect
        for defect in defects(target)
        if defect.id in REGRESSIONS and offered & set(defect.surfaces)
        if version == NEWEST[target] or within(version, defect.versions)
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


def errors_under_pytest(folder, names):
    done = python(folder, "-m", "pytest", "--junitxml=junit.xml", names=names)
    tests = ElementTree.parse(folder / "junit.xml").findall(".//testcase")
    assert (len(tests), done.code in (0, 1)) == (len(names), True), done
    return {
        test.get("classname").replace("_", "-"): "\n".join(
            re.findall("^E +(.*)", failure.text, re.M)
        )
        for test in tests
        for failure in (*test.iter("failure"), *test.iter("error"))
    }


def assert_as_stated(errors, tested, version):
    """Compare with each test's `Actual:`, in which three dots stand for any text."""
    live = {defect.id for defect in tested if is_live(defect, version)}
    if sys.platform == "win32":
        live = {name for name in live if "not on Windows" not in statements(name)["Versions"]}
    assert set(errors) == live, errors
    for name, error in errors.items():
        stated = ".*".join(map(re.escape, statements(name)["Actual"].split("...")))
        assert re.search(stated, error), f"{name}: {error}"


@pytest.mark.on("verl", ">=0.8")
@pytest.mark.on("agentlightning", ">=1.0.2")
@pytest.mark.on("unirl")
def test_as_scripts(tmp_path, tested, version):
    assert_as_stated(errors_as_scripts(tmp_path, [each.id for each in tested]), tested, version)


@on_newest
@pytest.mark.essential
def test_under_pytest(tmp_path, tested, version):
    assert_as_stated(errors_under_pytest(tmp_path, [each.id for each in tested]), tested, version)


@pytest.fixture(scope="module")
def errors_after_the_fixes(tmp_path_factory, target):
    folder = tmp_path_factory.mktemp("fixed")
    names = [each.id for each in defects(target) if each.id in REGRESSIONS and each.id in FIXES]
    for package, file, old, new in dict.fromkeys(edit for name in names for edit in FIXES[name]):
        edit_copy(folder, package, file, old, new)
    return errors_as_scripts(folder, names)


def with_its_marks(name):
    [target] = (each for each in NEWEST if name in {defect.id for defect in defects(each)})
    marks = [pytest.mark.on(target, f"=={NEWEST[target]}")]
    if name not in FIXES:
        marks.append(pytest.mark.skip(f"fixes.py has no fix for it: {NO_FIX[name]}"))
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", [with_its_marks(name) for name in REGRESSIONS])
def test_it_passes_on_a_fixed_copy(errors_after_the_fixes, name):
    assert errors_after_the_fixes.get(name) is None
