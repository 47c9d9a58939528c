"""Each witness, as the test that `repro` prints, fails where its entry says and passes elsewhere."""

import re
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from pixelproof.api.versions import installed_version, is_met, within
from pixelproof.repro import repro_for
from pixelproof.runner.plan import make_plans
from pixelproof.runner.settings import Settings
from tests.regressions import is_live
from tests.support import pytest_in, write

pytestmark = pytest.mark.on("any")

# Witnesses that another defect of the release stops first.
BEHIND_ANOTHER = {
    ("agentlightning", "1.0.1"): {"agl-uri-drive", "agl-uri-escapes", "agl-uri-localhost"},
    ("verl", "0.5.0"): {"verl-bytes-input-mutated", "verl-null-bytes"},
    ("verl", "0.6.0"): {"verl-null-bytes"},
    ("verl", "0.6.1"): {"verl-null-bytes"},
    ("verl", "0.7.0"): {
        "verl-alpha-dataset",
        "verl-bytes-beside-paths",
        "verl-exif-dataset",
        "verl-inline-null-image",
        "verl-second-resize",
        "verl-null-resize-options",
        "verl-bytes-io",
        "verl-filter-null-images",
        "verl-empty-images",
        "verl-frame-list-grid",
        "verl-loop-clip-rate",
        "verl-video-uri-escapes",
        "verl-video-uri-localhost",
    },
}


def behind_another(target, version):
    is_unpicklable = target == "verl" and within(version, ">=0.7")
    spawned = {"verl-spawned-loader-dataframe"} if is_unpicklable else set()
    # The rate has to reach Transformers before it can be cut short there.
    clock = {"verl-clip-whole-seconds"} if is_unpicklable else set()
    # There all steps of a clip have one time, whatever its rate.
    clock |= (
        {"verl-clip-positions"}
        if within(installed_version("transformers") or "0", ">=5.3,<5.6")
        else set()
    )
    return BEHIND_ANOTHER.get((target, version), set()) | spawned | clock


@pytest.fixture
def applicable(target, version):
    """The defects that can show in this environment, each with only the surfaces that it has."""
    [plan] = make_plans(Settings(targets=(target,)))
    offered = {
        surface.name
        for surface in plan.surfaces()
        if within(version, surface.versions) and all(map(is_met, surface.only_beside))
    }
    return [
        replace(defect, surfaces=surfaces)
        for defect in plan.defects
        if not defect.intended
        if (surfaces := tuple(name for name in defect.surfaces if name in offered))
        and (target, defect.witness.container, within(version, "<0.7.1")) != ("verl", "jsonl", True)
    ]


def test_the_printed_tests(tmp_path, target, version, applicable):
    """A test may fail only with a known defect, and must fail with its own while that is live."""
    [plan] = make_plans(Settings(targets=(target,)))
    for defect in applicable:
        offered = plan.witness_surfaces(defect)
        for surface in {*offered[:1], *offered[-1:]}:  # another defect may hide it on one
            name = re.sub("[-.]", "_", f"test_{defect.id}_on_{surface.name}") + ".py"
            write(tmp_path / name, repro_for(defect.id, [target], None, surface.name))
    done = pytest_in(tmp_path, "--junitxml=junit.xml")
    assert done.code in (0, 1), done
    shown = set()
    for test in ElementTree.parse(tmp_path / "junit.xml").iter("testcase"):
        for failure in (*test.iter("failure"), *test.iter("error")):
            message = failure.get("message")
            ids = re.findall(r"\(known defect ([\w.-]+)\)", message)
            assert message.startswith("AssertionError: "), message
            assert ids and "(new finding)" not in message, message
            shown.update(
                each for each in ids if f"test_{each.replace('-', '_')}[" in test.get("name")
            )
    affected = {defect.id for defect in applicable if is_live(defect, version)}
    assert shown == affected - behind_another(target, version)
