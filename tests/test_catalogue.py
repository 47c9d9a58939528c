"""A lint over cases/."""

import pytest

from pixelproof.cli import main
from pixelproof.core.cases import BUNDLED, every_case, read_catalogue
from pixelproof.engine.plan import plan
from pixelproof.engine.settings import Settings
from pixelproof.targets import BUILT_IN
from tests.support import ROOT

CATALOGUE = read_catalogue([BUNDLED])


def test_ids_are_unique_and_name_their_files():
    ids = [named.case.id for named in every_case(CATALOGUE)]
    assert len(set(ids)) == len(ids)
    assert all(named.handle.endswith(f"{named.case.id}.toml") for named in CATALOGUE.cases)


def test_every_case_has_a_source():
    assert all(named.case.source and named.case.description for named in CATALOGUE.cases)


def test_every_entry_belongs_to_a_target_and_its_surfaces():
    subjects = plan(Settings(targets=tuple(BUILT_IN)))
    assert sum(len(subject.defects) for subject in subjects) == len(CATALOGUE.defects) > 30


@pytest.mark.parametrize("defect", CATALOGUE.defects, ids=lambda defect: defect.id)
def test_every_entry_is_narrow_and_explained(defect):
    assert defect.cause
    assert defect.workaround
    assert all(symptom.match for symptom in defect.symptoms)
    assert len(defect.witness.rows) <= 2


def test_the_docs_table_is_current(capsys):
    main(["list", "--markdown"])
    page = (ROOT / "docs" / "known-defects.md").read_text(encoding="utf-8")
    assert page == capsys.readouterr().out, (
        "run: pixelproof list --markdown > docs/known-defects.md"
    )
