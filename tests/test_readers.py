"""Whatever a file holds, it loads or gets a clear error; and what we write reads back equal."""

import copy
import json
import sys

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pixelproof.api.errors import UsageError
from pixelproof.api.result import Result, merge
from pixelproof.cli import listing, main
from pixelproof.frameworks import load_target
from pixelproof.known.cases import Catalogue, read_catalogue, read_known
from pixelproof.known.documents import as_json, as_toml, convert, parse_toml, read_json
from pixelproof.known.known_file import edited
from pixelproof.reports import junit, markdown, page, terminal
from tests.support import ROOT, write
from tests.test_documents import DEFECT, GOOD, picture, refusal

STORED = ROOT / "tests" / "format-1"
HOST = DEFECT.replace(
    "\n", '\nextends = "bundled"\nfixed = ["a"]\nleave_out.reference.batch = "why"\n', 1
)
SEEDED = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
AWKWARD = [
    "",
    "{U+DCE9}",
    "{U+0000}",
    "a\n::error::b",
    "\x1b[2J",
    "(",
    "a{99999999999}",
    "..",
    "9" * 5000,
]
LEAVES = st.one_of(
    st.sampled_from([*AWKWARD, -1, 0, 2**63, 10**400, float("nan"), float("inf"), True, [], {}]),
    st.text(max_size=5),
    st.integers(-3, 70),
)
VALUES = (
    LEAVES | st.lists(LEAVES, max_size=2) | st.dictionaries(st.text(max_size=3), LEAVES, max_size=1)
)


def places(value):
    """Each container in a document with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@st.composite
def altered(draw, document):
    """The document with one value replaced, removed, or put under another key."""
    document = copy.deepcopy(document)
    every = list(places(document))
    container, key = every[draw(st.integers(0, len(every) - 1))]
    change = draw(st.sampled_from(["replace", "replace", "remove", "rename"]))
    if change == "replace":
        container[key] = draw(VALUES)
    elif change == "rename" and isinstance(container, dict):
        container[draw(st.sampled_from(AWKWARD))] = container.pop(key)
    else:
        del container[key]
    return document


def toml_like(text):
    cut_short = st.integers(0, len(text)).map(lambda end: text[:end])
    return altered(parse_toml(text)).map(tomlkit.dumps) | cut_short


def stored(name):
    return (STORED / name).read_text(encoding="utf-8")


def opened(read, path):
    """What the reader gives, or None after an error that names the file."""
    try:
        return read(path)
    except UsageError as error:
        assert str(error).startswith(f"{path}: ")
        return None


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("readers") / "file"


@SEEDED
@given(toml_like(stored("case.toml")))
def test_a_case_file(path, text):
    found = opened(lambda file: read_catalogue([file]), write(path, text))
    for named in found.cases if found else ():
        assert read_catalogue([write(path, as_toml(named.case))]).cases == (named,)


@SEEDED
@given(toml_like(stored("known.toml")) | toml_like(HOST))
def test_a_known_file(path, text):
    if known := opened(read_known, write(path, text)):
        emptied = replace(known, defects=())
        without = edited(text, known, emptied)
        assert read_known(write(path, without)) == emptied
        assert read_known(write(path, edited(without, emptied, known))) == known
        for render in (listing.as_text, listing.as_markdown):
            assert "\x1b" not in render(
                [load_target("reference")], Catalogue(defects=known.defects)
            )


def read_result(path):
    return convert(read_json(path), Result, path)


@SEEDED
@given(st.one_of(altered(json.loads(stored(name))) for name in ("result.json", "audit.json")))
def test_a_result(path, document):
    if result := opened(read_result, write(path, json.dumps(document))):
        assert as_json(read_result(write(path, as_json(result)))) == as_json(result)
        twice = Result([*merge(result.runs * 2), *result.runs])
        for renderer in (terminal, markdown, junit, page):
            assert "\x1b" not in renderer.render(twice)


@SEEDED
@given(st.binary(max_size=30))
def test_any_bytes(path, content):
    path.write_bytes(content)
    assert not any(opened(read, path) for read in (read_known, read_result))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (picture('mode = "{U+DCE9}"'), ["{U+DCE9}", "images[0].mode"]),
        (picture('"{U+DCE9}" = 1'), ["{U+DCE9}", "images[0]"]),
        (GOOD + ".".join("a" * 1200) + " = 1", ["nested"]),
        (GOOD + "a = " + "[" * 5000 + "]" * 5000, ["nested"]),
        (
            DEFECT.replace('"crash"', '"crash", match = "a{99999999999}"'),
            ["symptoms[0]", "too large"],
        ),
        (
            DEFECT.replace('"crash"', f'"crash", match = "{"(" * 2000}{")" * 2000}"'),
            ["symptoms[0]"],
        ),
        (GOOD + "#" * 16_000_000, ["over 16 MB"]),
    ],
    ids=["choice", "key", "dotted", "brackets", "count", "groups", "size"],
)
def test_a_file_beyond_reason(tmp_path, capsys, text, words):
    said = refusal(capsys, "run", write(tmp_path / "bad.toml", text), "--target", "reference")
    assert all(word in said for word in ["bad.toml", *words]), said[:500]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such device")
def test_a_file_without_end(capsys):
    assert "/dev/zero: it is over 500 MB" in refusal(capsys, "report", "/dev/zero")


def test_an_error_is_no_command_to_the_terminal_or_the_runner(tmp_path, capsys):
    text = GOOD + '"\\u001b[2J\\n::error::x ##[error]y" = 1'
    said = refusal(capsys, "run", write(tmp_path / "bad.toml", text), "--target", "reference")
    assert not any(command in said for command in ("\x1b", "::error::", "##["))
    assert "[2J" in said


def test_a_known_file_stays_text_in_markdown(tmp_path, capsys):
    hostile = "<img src=x onerror=y> `<script>` [a](javascript:b) `c|d` ![e](//f) \\\\`<b>`"
    text = DEFECT.replace('"x"', f'"`kept_as < code` {hostile}"') + 'link = "javascript:alert(1)"'
    assert main(["list", "--markdown", "--known", str(write(tmp_path / "k.toml", text))]) == 0
    row = capsys.readouterr().out.splitlines()[-1]
    assert not any(markup in row for markup in ("<img", "<script", "<b>", "javascript:", "]("))
    assert ("`kept_as < code`" in row, row.count("|")) == (True, 9)


@pytest.mark.parametrize("command", [["list"], ["run", "--target", "reference"]])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DEFECT.replace('"reference"', '"refrence"'), "d: unknown target 'refrence'"),
        (DEFECT.replace("loader", "lodaer"), "d: reference has no surface 'lodaer'"),
        ('format = 1\nleave_out.vrel.sft = "why"', "leave_out: unknown target 'vrel'"),
        ('format = 1\nleave_out.reference.lodaer = "why"', "has no surface 'lodaer'"),
        ('format = 1\nleave_out.reference.loader = " "', "$.leave_out"),
        ('format = 1\nfixed = ["agl-uri-escape"]', "is it 'agl-uri-escapes'?"),
        ('format = 1\nextends = "all"', "choose from bundled"),
    ],
    ids=range(7),
)
def test_a_misspelt_name_in_a_known_file(tmp_path, capsys, command, text, words):
    assert words in refusal(capsys, *command, "--known", write(tmp_path / "k.toml", text))
