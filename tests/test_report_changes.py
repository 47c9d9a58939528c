"""How results are merged, and what is said to have changed between them."""

import pytest
from msgspec.structs import replace

from pixelproof.api.audit_result import AffectedRow, Audit, AuditedJob, DataFile
from pixelproof.api.result import Finding, Result, Run, SurfaceCounts, merge
from pixelproof.audit.reports.before_and_after import audit_comparisons
from pixelproof.cli import main
from pixelproof.known.documents import as_json
from pixelproof.reports.changes import comparisons
from tests.reports import CRASH, release, searched
from tests.support import write


def changes(step):
    return [f"{change.word} {change.what}" for change in step.changes]


def test_changes_between_releases():
    old, new = (
        release("0.9.1", "a", "b", "d", cleared=["c"]),
        release("0.10.0", "b", "c", cleared=["a"]),
    )
    runs = [new, old, release("0.11")]  # d, and later b and c, were not looked for
    assert [changes(step) for step in comparisons(Result(runs))] == [["broke c", "fixed a"], []]


@pytest.mark.parametrize(
    "other",
    [
        {"checksum": "b"},
        {"commit": "c"},
        {"dirty": True},
        {"libraries": {"pillow": "12"}},
        {"checksum": "", "path": "/work/verl"},
    ],
)
def test_runs_of_different_code_are_never_added_up(other):
    runs = merge([searched(CRASH, checksum="a"), searched(**{"checksum": "a", **other})])
    [step] = comparisons(Result(runs))
    assert [(each.word, each.example) for each in step.changes] == [
        ("fixed", "before: loader, given a.png, gives crash: KeyError: 1")
    ]


def test_a_release_comes_before_a_checkout_of_its_number():
    [step] = comparisons(Result([searched(CRASH, checkout=True), searched()]))
    assert changes(step) == ["broke crash: KeyError"]


def test_nothing_is_fixed_by_not_looking_or_by_recording_it():
    recorded = Finding("loader", "crash", "known", "mine", cause="KeyError")
    for after in (searched(tests=["control"]), searched(complete=False), searched(recorded)):
        assert changes(*comparisons(Result([searched(CRASH), after]))) == []


def test_nothing_is_fixed_by_breaking_every_image():
    blind = SurfaceCounts("loader", rows=2, control="new", tests=["sweep_looks"])
    assert (
        changes(*comparisons(Result([searched(CRASH), replace(searched(), surfaces=[blind])])))
        == []
    )


def test_advisory_behaviour_that_changed():
    advisory = Finding("loader", "row-dropped", "advisory", reason="no BOM is claimed", message="m")
    before = searched(behaviours={"alpha/path": ["on white"], "exif/path": ["ignored"]})
    after = searched(advisory, behaviours={"alpha/path": ["dropped"], "exif/path": ["ignored"]})
    assert changes(*comparisons(Result([before, after]))) == [
        "changed advisory, now row-dropped: no BOM is claimed",
        "changed alpha: on white before, dropped now",
    ]


def audit_of(path, effect="", cause=""):
    affected = [AffectedRow(path, 0, effect, cause)] if effect else []
    job = AuditedJob([DataFile(path, 1)], rows=1, affected=affected)
    return Run("verl", profile="audit", audit=Audit([job]))


def test_shards_add_up_before_their_audits_are_compared():
    runs = [
        audit_of("a", "lost", "gone"),
        audit_of("a"),
        audit_of("b"),
        audit_of("b", "lost", "cut"),
    ]
    assert changes(*audit_comparisons(Result(merge(runs)))) == ["fixed gone", "broke cut"]


def test_a_row_is_not_fixed_by_leaving_it_unchecked_or_by_other_words():
    before = audit_of("a", "wrong", "the picture arrives blank")
    assert (
        changes(
            *audit_comparisons(Result([before, audit_of("a", "wrong", "the image arrives blank")]))
        )
        == []
    )
    [step] = audit_comparisons(Result([before, audit_of("a", "unchecked", "remote")]))
    assert {each.word for each in step.changes} == {"changed"}


def test_seeds_of_one_release_merge():
    one, two = (
        release("1", "a", seeds=[1], fixed=["b"]),
        release("1", "a", "b", seeds=[2], complete=False),
    )
    [merged] = merge([one, two])
    assert (merged.seeds, merged.fixed, merged.complete, merged.surfaces[0].rows) == (
        [1, 2],
        [],
        False,
        4,
    )
    assert [(each.known_id, each.count) for each in merged.findings] == [("a", 2), ("b", 1)]


def test_report_merges_files_and_folders(tmp_path, capsys):
    write(tmp_path / "runs" / "old.json", as_json(Result([release("0.5.0", "bytes")])))
    write(tmp_path / "new.json", as_json(Result([release("0.6.1", cleared=["bytes"])])))
    out = tmp_path / "deep" / "er" / "report.md"
    assert (
        main(["report", str(tmp_path / "runs"), str(tmp_path / "n*.json"), "--markdown", str(out)])
        == 0
    )
    assert (
        "From verl 0.5.0 on linux to verl 0.6.1 on linux:\n  fixed   bytes"
        in capsys.readouterr().out
    )
    assert [path.name for path in out.parent.iterdir()] == ["report.md"]
