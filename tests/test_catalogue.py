"""A lint over cases/."""

import re

import pytest

from pixelproof.api.trainer import STAGE_NAMES
from pixelproof.api.versions import within
from pixelproof.cli import main
from pixelproof.frameworks import BUILT_IN
from pixelproof.known.cases import BUNDLED, every_case, read_catalogue
from pixelproof.runner.plan import make_plans, with_built_in
from pixelproof.runner.settings import Settings
from tests.support import ROOT

CATALOGUE = read_catalogue([BUNDLED])


def test_ids_are_unique_and_name_their_files():
    ids = [named.case.id for named in every_case(CATALOGUE, with_built_in([]))]
    assert len(set(ids)) == len(ids)
    assert all(named.handle.endswith(f"{named.case.id}.toml") for named in CATALOGUE.cases)


def test_every_case_has_a_source():
    assert all(named.case.source and named.case.description for named in CATALOGUE.cases)


def test_every_entry_belongs_to_a_target_and_its_surfaces():
    plans = make_plans(Settings(targets=tuple(BUILT_IN)))
    reached = {defect.cause for plan in plans for defect in plan.defects}
    assert reached == {defect.cause for defect in CATALOGUE.defects}
    used = {name for plan in plans for surface in plan.target.surfaces for name in surface.uses}
    assert {name for defect in CATALOGUE.defects for name in defect.uses} <= used


# A framework's message can be reworded, so an entry matches only our own words.
STABLE_PATTERNS = (
    "",
    *(f"at {stage}" for stage in STAGE_NAMES.values()),
    "(at the inference server|at the update) 0 times",
    r"\b(512|1024) places.*at the VAE",
    "(?i)shape|size",  # the one exception: torch's errors about shapes
)


@pytest.mark.parametrize("defect", CATALOGUE.defects, ids=lambda defect: defect.id)
def test_every_entry_is_narrow_and_explained(defect):
    assert defect.cause
    assert defect.workaround
    assert all((defect.owner, defect.harm, defect.inputs))
    assert bool(defect.trigger) == (defect.inputs != "any")
    for symptom in defect.symptoms:
        assert symptom.exception or symptom.cause or symptom.decoys or symptom.like_witness
        assert symptom.match in STABLE_PATTERNS
    has_two_pairs = defect.id in ("verl-micro-batch-equal-lengths", "unirl-edit-uneven-passes")
    assert len(defect.witness.rows) <= (4 if has_two_pairs else 3)


def test_a_surface_that_takes_frames_as_uris_can_run_the_witnesses_of_their_defects():
    surfaces = (each for target in with_built_in([]) for each in target.surfaces)
    with_uris = [each for each in surfaces if each.video and "uri" in each.video.frame_forms]
    assert with_uris
    assert [each.name for each in with_uris if "uri" not in each.forms] == []


def test_the_docs_table_is_current(capsys):
    main(["list", "--markdown"])
    page = (ROOT / "docs" / "reference" / "known-defects.md").read_text(encoding="utf-8")
    assert page == capsys.readouterr().out, (
        "run: pixelproof list --markdown > docs/reference/known-defects.md"
    )


def test_each_entry_says_who_meets_it():
    for defect in read_catalogue([BUNDLED]).defects:
        assert defect.met_by, defect.id
        assert bool(defect.setting) == (defect.met_by in ("setting", "platform")), defect.id


def test_a_release_that_a_workaround_names_lacks_the_defect():
    """The framework tests run each witness on each pinned release, and see it pass there."""
    for defect in read_catalogue([BUNDLED]).defects:
        for version in re.findall(r"^Upgrade to ([\d.]*\d)", defect.workaround):
            pinned = (each.stem.split("-")[1] for each in ROOT.glob(f"releases/{defect.target}-*"))
            assert any(within(each, f">={version}") for each in pinned), defect.id
            assert not within(version, defect.versions), defect.id
        for version in re.findall(r"^Use transformers ([\d.]*\d)", defect.workaround):
            assert not within(version, defect.dependencies["transformers"]), defect.id
            assert within(version, ">=5.5.3,<5.11"), "VERL 0.9.1 does not admit it"
