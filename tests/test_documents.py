"""The files that users keep: read as people save them, and refused with the place and cause."""

from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pixelproof import strategies
from pixelproof.api.scenario import Picture, Row, Scenario
from pixelproof.api.surface import Chat
from pixelproof.cli import main
from pixelproof.frameworks import load_target
from pixelproof.known.cases import Case, read_catalogue
from pixelproof.known.documents import as_toml
from pixelproof.known.output_files import write_atomically
from tests.support import ROOT, write

HEAD = 'format = 1\nid = "mine"\n'
GOOD = HEAD + '[scenario]\nrows = [{ images = [{ name = "é 中.png" }] }]\n'
DEFECT = """format = 1
[[defects]]
id = "d"
target = "reference"
explanation = "x"
surfaces = ["loader"]
symptoms = [{ kind = "crash" }]
witness.rows = [{}]
"""


def picture(fields):
    return HEAD + f"[scenario]\nrows = [{{ images = [{{ {fields} }}] }}]\n"


def refusal(capsys, *arguments):
    assert main([str(each) for each in arguments]) == 2
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("format = ", ["line 1"]),
        (GOOD + "rows = = 1", ["line 5"]),
        ("", ["`format`"]),
        (GOOD.replace("format = 1", "format = 2"), ["format 2 is newer"]),
        (picture('nmae = "a"'), ["nmae", "rows[0].images[0]"]),
        (picture('form = "url"'), ["'url'", "choose from path"]),
        (picture('size = "big"'), ["images[0].size"]),
        (picture('mode = "CMYK"'), ["PNG", "CMYK"]),
        (picture('name = "../../x.png"'), ["not a single file"]),
        (picture('folder = ".."'), ["not a single file"]),
        (picture("name = '..\\\\x.png'"), ["not a single file"]),
        (picture('name = "https://example.com/a.png", form = "relative"'), ["not a single file"]),
        (picture('name = "..{U+002F}x"'), ["not a single file"]),
        (picture('format = "BMP", extra = "animated"'), ["BMP", "animated"]),
        (
            HEAD + '[scenario]\nrows = [{ messages = [{ role = "user", content = "<image>" }] }]',
            ["1 <image> for 0 images"],
        ),
        (
            HEAD + '[scenario]\nrows = [{ messages = [{ role = "tool", content = "" }] }]',
            ["in this order"],
        ),
        (picture("size = [16000, 16000]"), ["the limit is 50,000,000"]),
        (picture("resize_to = [16000, 16000]"), ["the limit is 50,000,000"]),
        (HEAD + "[scenario]\nrows = [" + "{}," * 1001 + "]", ["<= 1000", "rows"]),
        (GOOD + 'data_name = "/etc/x"', ["not a single file"]),
        ('surfaces = ["lodaer"]\n' + GOOD, ["no surface 'lodaer'", "loader"]),
        ('target = "refrence"\n' + GOOD, ["unknown target 'refrence'"]),
    ],
    ids=range(22),
)
def test_a_malformed_case(tmp_path, capsys, text, words):
    said = refusal(capsys, "run", write(tmp_path / "bad.toml", text), "--target", "reference")
    assert all(word in said for word in ["bad.toml", *words]), said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DEFECT + 'when = "alhpa"', ["'alhpa' is not a trait", "defects[0]"]),
        (DEFECT + 'versions = "soon"', ["soon"]),
        (DEFECT + 'version = "<1"', ["unknown field `version`"]),
        (DEFECT.replace('"crash"', '"crash", match = "("'), ["not a regular expression"]),
        (DEFECT.replace("crash", "boom"), ["boom"]),
        (DEFECT + DEFECT.replace("format = 1", ""), ["share the id"]),
    ],
    ids=range(6),
)
def test_a_malformed_known_file(tmp_path, capsys, text, words):
    said = refusal(
        capsys, "run", "--known", write(tmp_path / "k.toml", text), "--target", "reference"
    )
    assert all(word in said for word in ["k.toml", *words]), said


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ('{"format": 1, "runs": [', "line 1"),
        ('{"format": 9, "runs": []}', "format 9"),
        ("[]", "`format`"),
        ('{"format": 1, "runs": [{"target": "t", "findigns": []}]}', "findigns"),
    ],
)
def test_a_malformed_result(tmp_path, capsys, text, word):
    said = refusal(capsys, "report", write(tmp_path / "r.json", text))
    assert "r.json" in said
    assert word in said


def test_a_case_in_another_encoding(tmp_path, capsys):
    (tmp_path / "c.toml").write_bytes(GOOD.encode("gbk"))
    assert "is not UTF-8" in refusal(capsys, "run", tmp_path / "c.toml", "--target", "reference")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "saved.toml").write_bytes(GOOD.replace("\n", "\r\n\r\n").encode(encoding))
    saved, clean = read_catalogue(
        [tmp_path / "saved.toml", write(tmp_path / "clean.toml", GOOD)]
    ).cases
    assert saved.case == clean.case


ANY_CHAT = replace(load_target("verl").surfaces[3], chat=get_args(Chat))
ODD_NAMES = st.sampled_from(["a\udce9", "{U+DC80}", "{{U+0041}}", "a\tb\x7f", '"""'])
ODD = ODD_NAMES.map(lambda name: Scenario((Row((Picture(name),), name), Row(blank="none"))))


@settings(max_examples=30, deadline=None, database=None)
@given(ODD | strategies.scenarios(ANY_CHAT, again=["form"]))
def test_any_scenario_survives_its_case_file(tmp_path_factory, scenario):
    path = tmp_path_factory.getbasetemp() / "round-trip.toml"
    write_atomically(path, as_toml(Case(id="c", scenario=scenario)))
    assert read_catalogue([path]).cases[0].case.scenario == scenario


def test_a_folder_holds_cases_and_known_defects():
    stored = ROOT / "tests" / "format-1"
    catalogue = read_catalogue([stored / "case.toml", stored / "saved", stored / "outside"])
    assert (len(catalogue.cases), len(catalogue.defects)) == (5, 1)
