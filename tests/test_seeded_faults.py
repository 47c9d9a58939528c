"""Faults in a copy of the reference target. The default profile must find each as new."""

import sys

import pytest

from pixelproof.known.cases import read_catalogue
from tests.faults import BY_NAME, IN_FRAMEWORKS, IN_THE_REFERENCE
from tests.faults.harness import assert_found, assert_nothing_new, each_fault, each_selection
from tests.faults.reference import CONVERT, NAMES, OF_CLASSES, renamed
from tests.support import break_reference, case_file, pixelproof, program, replay, run

ORDINARY = 'rows = [{ images = [{}] }, { images = [{ size = [57, 85] }, { size = [100, 75], format = "JPEG" }] }]'


def test_each_fault_has_a_name_of_its_own():
    assert len(BY_NAME) == len(IN_THE_REFERENCE) + len(IN_FRAMEWORKS)


@each_fault(IN_THE_REFERENCE)
def test_the_fault_is_found(tmp_path, fault):
    assert_found(fault, tmp_path)


@each_selection(IN_THE_REFERENCE)
def test_without_a_fault_the_same_tests_pass(tmp_path, release, tests):
    assert_nothing_new(release, tests, tmp_path)


@each_fault(OF_CLASSES)
def test_ordinary_rows_do_not_show_the_fault_of_a_class(tmp_path, fault):
    fault.seed(tmp_path)
    surface = fault.tests.partition(" ")[0].removesuffix("]")
    ran = run(tmp_path, case_file(tmp_path, ORDINARY, f'["{surface}"]'))
    assert ran.code == 0, ran


@pytest.mark.parametrize(
    "name",
    ["the limit counts no image", "the server gets them backwards", "images go to the front"],
)
def test_a_fault_on_the_training_path_is_saved_and_replayed(tmp_path, name):
    fault = BY_NAME[name]
    fault.seed(tmp_path)
    ran = run(tmp_path, "-x", "-k", fault.tests, start=program)
    assert ("with a length limit of" in ran.out) == (fault.law == "limits"), ran
    assert fault.kind in replay(tmp_path, ran.findings("new")[0]).kinds("new")


@pytest.mark.skipif(sys.platform == "win32", reason="a link takes a privilege there")
@pytest.mark.parametrize(
    "slip", ["os.path.normpath(path)", 'os.path.realpath(path).removesuffix(".png") + ".png"']
)
def test_symbolic_links(tmp_path, slip):
    break_reference(tmp_path, *renamed(slip))
    ran = run(tmp_path, "-k", "loader and sweep_paths")
    assert (ran.code, ran.kinds("new") <= {"crash", "wrong-image"}) == (1, True), ran
    assert all("via:link" in each["traits"] for each in ran.findings("new"))


def test_a_name_shrinks_to_the_character_that_matters(tmp_path):
    break_reference(tmp_path, *renamed('path.replace("@", "_")'))
    ran = run(tmp_path, "-k", NAMES)
    [[picture]] = (row["images"] for row in ran.findings("new")[0]["scenario"]["rows"])
    assert picture["name"] == "@.png"


def test_a_random_find_is_shrunk_saved_and_replayed(tmp_path):
    break_reference(tmp_path, CONVERT, f'assert image.width % 2 == 0, "odd"; {CONVERT}')
    ran = run(tmp_path, "-k", "loader and test_law_", "--save", "kept")
    finding = ran.findings("new")[0]
    saved = tmp_path / finding["replay"].split()[2]
    [[picture]] = (row.images for row in read_catalogue([saved]).cases[0].case.scenario.rows)
    assert (picture.mode, picture.size[0] % 2, picture.name, picture.decoys) == ("RGB", 1, "", ())
    assert "AssertionError: odd (in library.py:" in ran.out
    assert pixelproof(tmp_path, *finding["replay"].split()[1:]).code == 1
    assert run(tmp_path / "kept", saved).code == 0  # from there, the broken copy is not found


def test_an_advisory_row_does_not_excuse_the_order_of_the_others(tmp_path):
    BY_NAME["select sorts its indices"].seed(tmp_path)
    rows = ['{ images = [{ name = " a.png" }] }', *["{ images = [{}] }"] * 4]
    select = 'operations = [{ name = "select", numbers = [3, 1] }]'
    ran = run(tmp_path, case_file(tmp_path, f"rows = [{', '.join(rows)}]\n{select}", '["batch"]'))
    assert (ran.code, ran.kinds("new")) == (1, {"row-moved"}), ran
    assert ran.run["surfaces"][0]["laws"]["cases"] == 5


SKIPPING = """def read_manifests(files):
    import logging, warnings
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.warning("no GPU was found")
    warnings.warn("a slow tokenizer is in use")
    samples = []
    for file in map(Path, files):
        for line in file.read_text(encoding="utf-8").splitlines():
            try:
                samples.append(sample_of(json.loads(line), file.parent))
            except OSError:
                {on_error}
    return samples


def unused("""


@pytest.mark.parametrize(
    ("on_error", "new"),
    [("pass", {"row-dropped"}), ('logging.warning("one row is left out")', set())],
)
def test_warnings_that_every_call_prints_do_not_excuse_a_skipped_row(tmp_path, on_error, new):
    break_reference(tmp_path, "def read_manifests(", SKIPPING.format(on_error=on_error))
    rows = 'rows = [{ images = [{}] }, { images = [{ damage = "empty" }] }]'
    ran = run(tmp_path, case_file(tmp_path, rows, '["dataset"]'))
    assert (ran.code, ran.kinds("new")) == (1 if new else 0, new), ran
