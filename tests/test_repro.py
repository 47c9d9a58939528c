"""What `repro` prints: a defect's hand-written test, or a short one that uses the fixture."""

import re
import shutil
from statistics import median
from types import SimpleNamespace

import pytest

from pixelproof.known.cases import BUNDLED, every_case, read_catalogue
from pixelproof.pytest_plugin import _validated
from pixelproof.repro import repro_for
from pixelproof.runner.plan import with_built_in
from tests.faults import BY_NAME
from tests.regressions import (
    NEWEST,
    NO_TEST,
    REGRESSIONS,
    defects,
    file_of,
    live_defects,
    statements,
)
from tests.support import ROOT, break_reference, case_file, pixelproof, pytest_in, write
from tests.test_known import DECODE, KNOWN

ONE = "rows = [{ images = [{ %s }] }]"
SCENARIOS = {
    "swapped channels": ONE % 'form = "http-redirect", name = "a b.png", mode = "RGBA"',
    "a bad file becomes grey": ONE % 'damage = "truncated"',
    "select sorts its indices": 'operations = [{ name = "select", numbers = [1, 0] }]\nrows = [{}, {}]',
}


def scenario_in(source):
    """Run a printed test with a fixture that only notes the scenario."""
    names, given = {}, []
    exec(compile(source.encode("ascii"), "test", "exec"), names)
    [test] = (value for name, value in names.items() if name.startswith("test_"))

    def check(target, surface, scenario):
        given.append(_validated(scenario))
        return SimpleNamespace(assert_ok=lambda strict: None)

    test(SimpleNamespace(check=check), names["SURFACES"][0])
    return given[0]


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_test_passes_until_the_fault_is_put_in(tmp_path, name):
    fault = BY_NAME[name]
    surface = fault.tests.split()[0].removeprefix("reference-")
    case = case_file(tmp_path, SCENARIOS[name], f'["{surface}"]')
    write(tmp_path / "test_it.py", repro_for(str(case), ["reference"], None, None))
    assert "1 passed" in pytest_in(tmp_path, "test_it.py").out
    fault.seed(tmp_path)
    failing = pytest_in(tmp_path, "test_it.py")
    assert (failing.code, f"{fault.kind} on {surface}" in failing.out) == (1, True), failing


def test_the_test_of_a_known_defect_fails_while_it_is_there(tmp_path):
    write(tmp_path / "known.toml", KNOWN)
    printed = pixelproof(tmp_path, "repro", "no-decoding", "--known", "known.toml")
    write(tmp_path / "test_it.py", printed.out)
    assert "1 passed" in pytest_in(tmp_path, "test_it.py").out
    break_reference(tmp_path, DECODE, "parts.path")
    failing = pytest_in(tmp_path, "test_it.py")
    assert (failing.code, "known defect no-decoding" in failing.out) == (1, True), failing


def test_text_from_a_case_file_stays_text(tmp_path):
    text = r"""coding: utf-7 '\"\"\"{0}\\\rraise SystemExit(7)\nraise SystemExit(7)\u001b[2J\u2028\f\n::error::é\\"""
    name = "'{x}' + exit(7) # 🙂{U+DCE9}.png"
    case = write(
        tmp_path / "mine.toml",
        f'format = 1\nid = "a.b-c"\nsurfaces = ["dataset"]\ndescription = "{text}"\n[scenario]\n'
        f'data_name = "{name}"\nrows = [{{ text = "{text}", images = [{{ name = "{name}" }}] }}]',
    )
    source = repro_for(str(case), ["reference"], None, None)
    assert re.fullmatch(r"[ -~\n]*", source)
    assert not re.search("^ *::|coding[:=]", source.partition("import")[0], re.M)
    assert scenario_in(source) == read_catalogue([case]).cases[0].case.scenario


def test_every_case_and_defect_has_a_short_test_with_its_scenario(monkeypatch):
    catalogue = read_catalogue([BUNDLED], by_id=True)
    monkeypatch.setattr("pixelproof.runner.plan.read_catalogue", lambda *_, **__: catalogue)
    monkeypatch.setattr("pixelproof.repro.regression_test", lambda *_: None)
    lengths = []
    for named in every_case(catalogue, with_built_in([])):
        source = repro_for(named.case.id, [] if named.case.target else ["reference"], None, None)
        assert scenario_in(source) == named.case.scenario
        lengths.append(len(source.splitlines()))
    assert (len(lengths) > 80, median(lengths) <= 18, max(lengths) < 50) == (True, True, True)


def test_every_live_defect_has_a_regression_test():
    """That includes the defects that the suite finds only in a whole job."""
    untested = {defect.id for name in NEWEST for defect in live_defects(name)} - set(REGRESSIONS)
    missing = [f"cases/regressions/{file_of(each).name}" for each in untested - set(NO_TEST)]
    assert not missing, (
        f"write {', '.join(sorted(missing))}, after the pattern of verl_zero_side.py, or for a "
        "trainer of verl_sft_validation_tail.py. Then run tests/frameworks/test_regressions.py on "
        "each release of that framework. If there can be no such test, say why in NO_TEST in "
        "tests/regressions.py."
    )
    assert all(name in untested and reason for name, reason in NO_TEST.items()), NO_TEST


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
    assert repro_for(name, [], None, None) == file_of(name).read_text(encoding="ascii")


def test_pytest_collects_no_regression_test_unless_it_is_named(tmp_path):
    shutil.copytree(BUNDLED / "regressions", tmp_path / "regressions")
    ran = pytest_in(tmp_path, "--collect-only")
    assert ran.code == pytest.ExitCode.NO_TESTS_COLLECTED, ran


def test_a_surface_or_another_target_asks_for_the_test_with_the_fixture():
    assert "pixelproof.check(" in repro_for("agl-uri-escapes", [], None, "load-image")
    assert "pixelproof.check(" in repro_for("agl-uri-escapes", ["reference"], None, None)


def test_a_target_may_bring_its_own_tests(tmp_path):
    shutil.copytree(ROOT / "tests/format-1/outside", tmp_path, dirs_exist_ok=True)
    write(tmp_path / "cases/regressions/tiny_uri_escapes.py", "\ufeff# its own\n")
    ran = pixelproof(tmp_path, "repro", "tiny-uri-escapes", "--target", "tinyvlm_target:TARGET")
    assert (ran.code, ran.out) == (0, "# its own\n"), ran
