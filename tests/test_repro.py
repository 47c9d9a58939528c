"""What `repro` prints: a defect's own test, a script that the judge would agree with, or neither."""

import re
import shutil
import sys

import pytest

from pixelproof.catalogue.cases import BUNDLED, every_case, read_catalogue
from pixelproof.engine.plan import with_built_in
from pixelproof.model.errors import UsageError
from pixelproof.repro import script_for
from tests.regressions import NEWEST, REGRESSIONS, defects, file_of, live_defects, statements
from tests.support import (
    ROOT,
    break_reference,
    case_file,
    edit_copy,
    execute,
    pixelproof,
    run,
    write,
)
from tests.test_seeded_faults import CONVERT, FAULTS, RESIZE

ONE = "rows = [{ images = [{ %s }] }]"
SCENARIOS = {
    "swapped channels": ONE % 'form = "http-redirect", name = "a b.png", mode = "RGBA"',
    "resized images are flipped": ONE % "size = [57, 85], form = 'pil'",
    "width and height are swapped": ONE % "size = [57, 85], mode = 'RGBA'",
    "a cache keyed on the base name": ONE % "size = [84, 84]",  # the control has that name too
    "plain paths are decoded": ONE % 'name = "中%20.png", decoys = ["unescaped"]',
    "the last row is lost": 'rows = [{ images = [{ form = "relative" }] }, { blank = "none" }]',
    "only files are rotated": 'again = "bytes"\n' + ONE % 'orientation = 6, form = "data-url"',
    "select sorts its indices": 'operations = [{ name = "select", numbers = [1, 0] }]\nrows = [{}, {}]',
    "concat extends in place": 'again = "unchanged"\noperations = [{ name = "concat" }]\n'
    + ONE % "",
}


def script(folder, scenario, surface):
    case = case_file(folder, scenario, f'["{surface}"]')
    return write(folder / "test_it.py", script_for(str(case), ["reference"], None, None))


def python(folder, *arguments, **variables):
    """Run Python, and see that it leaves nothing in the temporary folder."""
    (folder / "temporary").mkdir(exist_ok=True)
    temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder / "temporary"))
    ran = execute(folder, [sys.executable, *arguments], **temporary, **variables)
    assert not list((folder / "temporary").iterdir())
    return ran


def generated(case):
    """Return the script that is made from a bundled case, or None if it is only replayed."""
    surfaces = case.surfaces or [None]
    for surface in surfaces:
        try:
            return script_for(case.id, [], None, surface)
        except UsageError as error:
            if "applies to no surface" not in str(error):
                assert f"run `pixelproof run {case.id} " in str(error)
                assert "cannot stage or judge" in str(error)
    return None


@pytest.mark.parametrize("fault", SCENARIOS)
def test_a_script_passes_until_the_fault_is_put_in(tmp_path, fault):
    surface, _, _, line, slip = FAULTS[fault]
    file = script(tmp_path, SCENARIOS[fault], surface)
    passing = python(tmp_path, file)
    assert (passing.code, passing.out) == (0, "Every row arrived, with its own pixels.\n"), passing
    break_reference(tmp_path, line, slip)
    failing = python(tmp_path, file)
    assert (failing.code, failing.out) == (1, ""), failing
    assert failing.err.count("AssertionError: ") == 2, failing  # the check's, then the test's


@pytest.mark.parametrize(
    ("line", "slip"),
    [
        (RESIZE, f"(lambda i: i.paste(0, (8, 8, 12, 12)) or i)({RESIZE})"),  # small on average
        (CONVERT, "raise SystemExit(0)"),
        (CONVERT, "os._exit(0)"),
    ],
)
def test_a_script_fails_where_the_run_does_and_with_assertions_off(tmp_path, line, slip):
    file = script(tmp_path, ONE % "size = [57, 85]", "resizer")
    break_reference(tmp_path, line, slip)
    assert run(tmp_path, "mine.toml").code == 1
    failing = python(tmp_path, file, PYTHONOPTIMIZE="1")
    assert (failing.code, failing.out) == (1, ""), failing


def test_pytest_collects_a_script(tmp_path):
    script(tmp_path, ONE % "", "loader")
    command = "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_it.py"
    assert "1 passed" in python(tmp_path, *command, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").out
    break_reference(tmp_path, *FAULTS["swapped channels"][3:])
    failing = python(tmp_path, *command, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "1 failed" in failing.out
    assert "row 0: expected picture_0_0, of 56x56; got other pixels" in failing.out


def test_a_script_names_the_surfaces_that_it_does_not_try(tmp_path):
    case = case_file(tmp_path, surfaces='["loader", "resizer"]')
    file = write(tmp_path / "s.py", script_for(str(case), ["reference"], None, None))
    assert python(tmp_path, file).out == "No fault on the surface loader. Not tried: resizer.\n"


def test_a_script_names_the_rows_that_cannot_be_staged(tmp_path):
    rows = f'rows = [{{ images = [{{}}] }}, {{ images = [{{ name = "{"a" * 300}.png" }}] }}]'
    ran = python(tmp_path, script(tmp_path, rows, "loader"))
    assert ran.out == "No fault on the surface loader. Not tried: row 1.\n", ran


@pytest.mark.parametrize(
    ("scenario", "key"),
    [
        (ONE % 'damage = "truncated"', "damage"),
        (ONE % "other_drive = true", "other_drive"),
        (ONE % "same = 1", "same"),
        ("rows = [{ clips = [{}] }]", "clips"),
        ('again = "limit-at"\nrows = [{}]', "again = limit-at"),
    ],
)
def test_what_a_script_cannot_judge_is_refused_with_the_replay_command(tmp_path, scenario, key):
    replay = r"`pixelproof run .*mine\.toml.? --target reference --strict`"
    with pytest.raises(UsageError, match=f"a case with `{key}`; run {replay}"):
        script(tmp_path, scenario, "loader")


def test_a_function_of_the_target_cannot_take_the_place_of_a_check(tmp_path):
    target = "targets/reference/__init__.py"
    edit_copy(tmp_path, "pixelproof", target, "return each_image(", "return match(each_image)(")
    with (tmp_path / "copy/pixelproof" / target).open("a", encoding="utf-8") as file:
        file.write("def match(value):\n    return value\n")
    ran = pixelproof(tmp_path, "repro", case_file(tmp_path), "--target", "reference")
    assert ran.code == 2, ran
    assert "the name match would have two meanings" in ran.err


def test_a_target_may_import_from_its_package_and_under_other_names(tmp_path):
    target = "targets/reference/__init__.py"
    edit_copy(tmp_path, "pixelproof", target, "return each_image(", "return every(")
    with (tmp_path / "copy/pixelproof" / target).open("a", encoding="utf-8") as file:
        file.write("from ...worker.calls import each_image as every\n")
    ran = pixelproof(tmp_path, "repro", case_file(tmp_path), "--target", "reference")
    assert "every = each_image" in ran.out, ran
    assert python(tmp_path, write(tmp_path / "s.py", ran.out)).code == 0


def test_text_from_a_case_file_stays_text(tmp_path):
    text = r"""coding: utf-7 '\"\"\"{0}\\\rraise SystemExit(7)\nraise SystemExit(7)\u001b[2J\u2028\f\n::error::é\\"""
    name = "'{x}' + exit(7) # é.png"
    case = write(
        tmp_path / "mine.toml",
        f'format = 1\nid = "a.b-c"\nsurfaces = ["dataset"]\ndescription = "{text}"\n[scenario]\n'
        f'data_name = "{name}"\nrows = [{{ text = "{text}", images = [{{ name = "{name}" }}] }}]',
    )
    source = script_for(str(case), ["reference"], None, None)
    assert re.fullmatch(r"[ -~\n]*", source)
    assert not re.search("^ *::", source, re.M)
    assert python(tmp_path, write(tmp_path / "s.py", source)).code == 0


def test_every_bundled_case_has_a_script_that_stands_alone_or_a_replay():
    cases = [each.case for each in every_case(read_catalogue([BUNDLED]), with_built_in([]))]
    scripts = [each for case in cases if case.target and (each := generated(case))]
    assert len(scripts) > 60
    for each in scripts:
        compile(each, "script", "exec")
        assert not re.search(r"^\s*(from|import) pixelproof", each, re.M)
        assert each.isascii()


def test_every_live_defect_has_a_regression_test():
    live = {each.id for name in NEWEST for each in live_defects(name)}
    missing = [f"cases/regressions/{file_of(each).name}" for each in live - set(REGRESSIONS)]
    assert not missing, (
        f"write {', '.join(sorted(missing))}, after the pattern of verl_zero_side.py. "
        "Then run tests/frameworks/test_regressions.py on each release of that framework."
    )


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_test_stands_alone_and_states_its_results(name):
    source = file_of(name).read_text(encoding="ascii")
    assert "pixelproof" not in source
    assert list(statements(name)) == ["Versions", "Expected", "Actual"]
    [test] = re.findall(r"^def (test_\w+)", source, re.M)
    assert f" {test}(" in source.partition('if __name__ == "__main__":')[2]
    [defect] = (each for target in NEWEST for each in defects(target) if each.id == name)
    assert statements(name)["Versions"].startswith(f"{defect.target} ")


@pytest.mark.parametrize("name", ["agl-uri-escapes", "verl-zero-side", "verl-sft-truncation"])
def test_repro_prints_the_regression_test(name):
    assert script_for(name, [], None, None) == file_of(name).read_text(encoding="ascii")


def test_pytest_collects_no_regression_test_unless_it_is_named(tmp_path):
    shutil.copytree(BUNDLED / "regressions", tmp_path / "regressions")
    ran = python(tmp_path, "-m", "pytest", "--collect-only", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert ran.code == pytest.ExitCode.NO_TESTS_COLLECTED, ran


def test_a_surface_or_another_target_asks_for_the_generated_script():
    assert "def run_case" in script_for("agl-uri-escapes", [], None, "load-image")
    assert "def run_case" in script_for("agl-uri-escapes", ["reference"], None, None)


def test_a_target_may_bring_its_own_tests(tmp_path):
    shutil.copytree(ROOT / "tests/format-1/outside", tmp_path, dirs_exist_ok=True)
    write(tmp_path / "cases/regressions/tiny_uri_escapes.py", "\ufeff# its own\n")
    ran = pixelproof(tmp_path, "repro", "tiny-uri-escapes", "--target", "tinyvlm_target:TARGET")
    assert (ran.code, ran.out) == (0, "# its own\n"), ran
