"""Faults in copies of the real frameworks. The default profile must find each as new."""

from tests.faults import BY_NAME, IN_FRAMEWORKS
from tests.faults.harness import assert_found, assert_nothing_new, each_fault, each_selection
from tests.support import program, replay, run

WHOLE_WAY = (
    "the dataset is one row short",
    "every turn is given the last turn's images",
    "SGLang is sent a JPEG",
    "frames are sorted by name",
)


@each_fault(IN_FRAMEWORKS)
def test_the_fault_is_found(tmp_path, fault):
    assert_found(fault, tmp_path)


@each_selection(IN_FRAMEWORKS)
def test_without_a_fault_the_same_tests_pass(tmp_path, release, tests):
    assert_nothing_new(release, tests, tmp_path)


@each_fault(map(BY_NAME.get, WHOLE_WAY))
def test_the_command_shrinks_saves_and_replays_it(tmp_path, target, fault):
    fault.seed(tmp_path)
    ran = run(tmp_path, "-x", "-k", fault.tests, target=target, start=program)
    finding = next(each for each in ran.findings("new") if each["kind"] == fault.kind)
    assert (ran.code, len(finding["scenario"]["rows"]) <= 3) == (1, True), ran
    assert "pixelproof-cases" in finding["replay"]
    assert fault.kind in replay(tmp_path, finding).kinds("new")
