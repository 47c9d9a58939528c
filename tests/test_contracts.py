"""A misspelling gets an error at once, and a condition means what it says."""

from dataclasses import replace

import pytest

from pixelproof import Limit, strategies
from pixelproof.api.conditions import meets
from pixelproof.api.scenario import Operation, Picture, Row, Scenario
from pixelproof.api.traits import picture_traits, traits_by_row
from pixelproof.frameworks.reference import TARGET
from tests.support import run, write

LOADER = TARGET.surfaces[0]
MISSPELT = {
    "loader": lambda: replace(LOADER, layer="lodaer"),
    "jsonl": lambda: replace(LOADER, containers=("jsnol",)),
    "concat": lambda: replace(LOADER, operations=("cat",)),
    "cwd": lambda: replace(LOADER, relative_to="here"),
    "data-url": lambda: replace(LOADER, forms=("url",)),
    "alpha": lambda: Limit("alhpa", "why"),
    "names": lambda: strategies.scenarios(LOADER, vary=["name"]),
    "sizes": lambda: strategies.pictures(vary=["size"]),
    "texts": lambda: strategies.rows(vary=["text"]),
    "uri": lambda: strategies.rows(forms=["url"]),
    "halved": lambda: strategies.scenarios(LOADER, again=["half"]),
    "slice": lambda: strategies.batch_operations(names=["cut"]),
}


@pytest.mark.parametrize("choice", MISSPELT)
def test_a_misspelling_gets_the_choices(choice):
    with pytest.raises(ValueError, match=f"choose from .*{choice}"):
        MISSPELT[choice]()


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ("", True),
        ("alpha | exif", True),
        ("exif |alpha", True),
        ("exif| photo", False),
        ("alpha exif", False),
        ("alpha any:exif", True),
        ("not:alpha not:exif", False),
        ("any:bom", True),
        ("not:any:bom", False),
        ("any:crlf", False),
        ("any:container:jsonl any:data-glob any:operation:pad", True),
        ("not:any:exif", False),
    ],
)
def test_conditions(when, holds):
    rows = Row((Picture(form="path", mode="RGBA"),)), Row((Picture(form="path", orientation=6),))
    scenario = Scenario(rows, container="jsonl", bom=True, operations=(Operation("pad"),))
    first_row, _ = traits_by_row(scenario, [["a.png"], ["b.png"]], "a[1]")
    assert meets(first_row, when) == holds


WITH_EFFORT = """
from dataclasses import replace
from pixelproof.frameworks.reference import TARGET as T
TARGET = replace(T, surfaces=tuple(replace(each, effort=%s) for each in T.surfaces[1:3]))
"""


def test_effort_scales_the_search_and_no_sweep(tmp_path):
    def rows(effort, *options):
        write(tmp_path / f"effort{effort}.py", WITH_EFFORT % (effort / 10))
        ran = run(tmp_path, *options, target=f"effort{effort}:TARGET")
        return sum(each["rows"] for each in ran.run["surfaces"])

    for options in (("-k", "test_sweep"), ("--profile", "quick")):
        assert rows(1, *options) == rows(10, *options) > 0
    assert rows(1, "-k", "law_rows") < rows(10, "-k", "law_rows")


@pytest.mark.parametrize(
    ("form", "reference", "is_like"),
    [("relative", "a:b.png", True), ("uri", "file:///a.png", False), ("path", "C:/a.png", False)],
)
def test_only_a_relative_path_is_like_a_url(form, reference, is_like):
    """Else the word would stand in every finding about a URI, where it says nothing."""
    assert ("like-a-url" in picture_traits(Picture(form=form), reference)) == is_like
