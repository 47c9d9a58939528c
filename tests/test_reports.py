"""What a report shows, and in which order."""

import base64
import io

import pytest
from msgspec.structs import replace
from PIL import Image

from pixelproof.api.result import DefectNote, Finding, Result, Run, SurfaceCounts
from pixelproof.api.scenario import Clip, Operation, Picture, Row, Scenario
from pixelproof.known.documents import convert, read_json
from pixelproof.reports import junit, markdown, page, terminal
from pixelproof.reports.groups import groups
from pixelproof.reports.inputs import input_lines
from pixelproof.reports.matrix import behaviour_table, law_table
from pixelproof.reports.ranking import ranking, sections
from tests.reports import CRASH, STORED, browse, needs_chromium, release, searched


def test_known_defects_fail_junit_only_when_strict():
    def failures(strict):
        return junit.render(Result([release("1", "bug", strict=strict)])).count("<failure")

    assert (failures(False), failures(True)) == (0, 1)


def test_the_matrix_never_shows_a_law_that_did_not_run_as_passed():
    assert law_table(release("1", "bug"))[1][:4] == ["loader", "pass", "known", "-"]


def test_a_cell_passes_only_by_its_own_checks():
    searched = dict.fromkeys(("pixels", "bad rows"), 9)
    counts = SurfaceCounts("loader", rows=9, images=9, laws=searched, checks={"pixels": 1200})
    cells = dict(zip(*law_table(Run("verl", surfaces=[counts])), strict=True))
    assert (cells["pixels"], cells["bad rows"]) == ("pass (1,200)", "-")


def test_unrelated_faults_do_not_share_a_heading():
    def finding(surface, actual, traits=""):
        return Finding(
            surface, "pixels-changed", "new", cause="other levels", actual=actual, traits=traits
        )

    findings = [
        finding("a", "1 pixel"),
        finding("b", "1 pixel"),
        finding("c", "all pixels"),
        finding("a", "1 pixel", "mode:P"),
    ]
    found = groups(Run("verl", findings=findings))
    assert sorted([each.surface for each in group.findings] for group in found) == [
        ["a"],
        ["a", "b"],
        ["c"],
    ]


def catalogued(count, *more):
    """A run with many known defects, of which the last does the worst harm."""
    notes = {
        f"bug-{at:02}": DefectNote(
            "What happens. " * 9, cause="a.py, `load` is wrong.", owner="VERL", harm="a loud stop"
        )
        for at in range(count)
    }
    notes["worst"] = DefectNote(
        "Other pixels.", harm="silently wrong data", repro="pixelproof repro worst"
    )
    findings = [Finding("loader", "crash", "known", name, count=573) for name in notes]
    return Result([searched(*findings, *more, defects=notes)])


@pytest.mark.parametrize("renderer", [terminal, markdown, page])
def test_a_report_opens_with_the_verdict_and_the_worst_harm(renderer):
    text = renderer.render(catalogued(3, CRASH))
    order = [text.index(each) for each in ("FAIL", "KeyError", "Other pixels.", "bug-00", "a.py")]
    assert order == sorted(order)
    assert "573" not in text


def test_an_earlier_results_harm_is_ranked_and_shown_as_a_crash():
    notes = {"a": DefectNote("", harm="a loud stop"), "b": DefectNote("", harm="lost rows")}
    run = searched(
        *(Finding("loader", "wrong-image", "known", each) for each in notes), defects=notes
    )
    assert [(each.heading, each.harm) for each in groups(run)] == [
        ("b", "lost rows"),
        ("a", "crash"),
    ]
    assert "loud" not in terminal.render(Result([run]), verbose=True)


@pytest.mark.parametrize("renderer", [terminal, junit, markdown, page])
def test_a_new_finding_gives_its_input_then_the_traceback_and_traits_last(renderer):
    image = Picture("a b.png", form="uri", size=(84, 56))
    finding = replace(
        CRASH,
        scenario=Scenario((Row((image,)), Row()), again="limit-below"),
        length_limit=41,
        exception="KeyError",
        output="rl_dataset.py, line 7",
        replay="pixelproof run mine",
        traits="family:uri",
    )
    text = renderer.render(Result([searched(finding)]))
    parts = [
        "2 rows, with a length limit of 41 tokens",
        "84x56 named",
        "as a file URI",
        "text only",
    ]
    parts += ["rl_dataset.py, line 7", "pixelproof run mine", "family:uri"]
    order = list(map(text.rindex, parts))  # the summary above it may be wrapped
    assert order == sorted(order)


def test_an_input_names_all_that_is_not_the_default():
    rows = [Row()] * 8 + [Row((Picture(mode="P", max_pixels=9),), clips=(Clip("mkv", frames=5),))]
    scenario = Scenario(tuple(rows), "jsonl", bom=True, operations=(Operation("select", (2, 0)),))
    first, *_, shown, rest = input_lines(replace(CRASH, scenario=scenario, row=8))
    assert first == "9 rows, stored as jsonl, with a byte order mark, then select(2, 0):"
    assert (shown, rest) == (
        "row 8: an image of 56x56, in mode P, max_pixels = 9; a 5-frame clip at 2 fps, stored as mkv",
        "and 5 more",
    )


def test_a_green_run_gives_each_cause_and_the_rest_is_a_flag_away(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    brief, whole = (terminal.render(catalogued(30), verbose=each) for each in (False, True))
    assert (brief.count("a.py, `load` is wrong."), len(brief.splitlines()) <= 80) == (30, True)
    assert max(map(len, brief.splitlines())) <= 100
    assert (whole.count("KNOWN "), "pixelproof repro worst" in whole) == (31, True)
    assert "    got        crash: KeyError: 1" in terminal.render(catalogued(30, CRASH))


def test_the_behaviour_table_shows_where_forms_differ():
    seen = {
        "alpha/path": ["on white"],
        "alpha/uri": ["on white"],
        "alpha/pil": ["dropped"],
        "form/uri": ["fails"],
    }
    run = Run(
        "verl",
        "1",
        platform="linux",
        surfaces=[SurfaceCounts(name, behaviours=seen) for name in "ab"],
    )
    assert behaviour_table(Result([run])) == [
        ["release", "surfaces", "alpha", "exif", "16-bit", "uri"],
        ["verl 1 on linux", "a, b", "on white; dropped as pil", "-", "-", "fails"],
    ]


@needs_chromium
def test_a_browser_shows_the_pictures_enlarged(tmp_path):
    result = convert(read_json(STORED), Result, STORED)
    browse(tmp_path, result, f"--screenshot={tmp_path / 'shot.png'}", "--window-size=1280,2400")
    with Image.open(tmp_path / "shot.png") as shot:
        shown = {colour: count for count, colour in shot.convert("RGB").getcolors(10**7)}
    pictures = result.runs[0].findings[0].pictures
    for png in (pictures.expected, pictures.actual, pictures.difference):
        image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
        count, colour = max(each for each in image.getcolors(10**5) if each[1] != (255, 255, 255))
        assert shown.get(colour, 0) >= 3 * count


def test_defects_are_ranked_by_who_meets_them_and_then_by_harm():
    notes = {
        "a-direct": DefectNote("", harm="silently wrong data", met_by="caller"),
        "b-windows": DefectNote("", harm="lost rows", met_by="platform", setting="Windows"),
        "c-setting": DefectNote("", harm="silently wrong data", met_by="setting", setting="a flag"),
        "d-crash": DefectNote("", harm="crash", met_by="default"),
        "e-silent": DefectNote("", harm="silently wrong data", met_by="default"),
    }
    findings = [Finding("loader", "crash", "known", name) for name in notes]
    rows = ranking(Result([Run("reference", findings=findings, defects=notes)]))
    assert [row.name for row in rows] == list(notes)[::-1]
    assert rows[2].group.met_by == "a job with a flag"


def test_defects_are_grouped_by_owner_and_what_every_job_meets_comes_first():
    silent = {"harm": "silently wrong data", "met_by": "default"}
    notes = {
        "library": DefectNote("", owner="Arrow", inputs="any", **silent),
        "rare": DefectNote("", owner="Agent Lightning", inputs="unusual", trigger="a BOM", **silent),
        "alpha": DefectNote("", owner="Agent Lightning", inputs="ordinary", trigger="alpha", **silent),
        "all": DefectNote("", owner="Agent Lightning", inputs="any", harm="crash", met_by="setting", setting="LoRA"),
    }  # fmt: skip
    findings = [*(Finding("loader", "crash", "known", name) for name in notes), CRASH]
    found = sections(Result([Run("agentlightning", findings=findings, defects=notes)]))
    assert {each.heading: [cause.group.met_by for cause in each.causes] for each in found} == {
        "1 new finding in agentlightning": [""],
        "3 known defects, for Agent Lightning to fix": ["every job with LoRA", "alpha", "a BOM"],
        "1 known defect that agentlightning meets, for Arrow to fix": ["every job"],
    }
    assert [len(each.causes) for each in found] == [1, 3, 1]
    assert found[0].causes[0].group.status == "new"


def test_the_page_opens_with_the_images_of_the_worst_defect():
    result = convert(read_json(STORED), Result, STORED)
    opening = page.render(result).partition("<h2>")[0]
    pictures = result.runs[0].findings[0].pictures
    assert pictures.expected in opening
    assert pictures.actual in opening


def test_what_one_line_of_a_library_raises_is_one_finding():
    raised = {"exception": "IndexError", "raised_in": "transformers/modeling.py:7"}
    findings = [Finding(name, "crash", "new", cause=name, traits=name, **raised) for name in "abc"]
    [row] = ranking(Result([Run("reference", findings=findings)]))
    assert row.cause.startswith("It is raised in transformers/modeling.py:7.")
