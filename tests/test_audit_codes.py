"""Each cause of an audit has a code that never changes, by which a user can accept it."""

import ast
import json

import pytest
from PIL import Image, ImageDraw

from pixelproof.audit.causes import _UNEXPLAINED
from pixelproof.audit.codes import CODES, code_of
from pixelproof.audit.spoiled_images import vanished
from pixelproof.checks.agreement import PassedImage
from pixelproof.checks.truth import TrueImage, readings_of
from tests.audits import auditor, drawing, jsonl, labelled_bars
from tests.support import ROOT


def wordings():
    """Yield the reasons that the audit's source spells out, with a word for each gap."""
    for file in (ROOT / "conformance" / "pixelproof" / "audit").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            name = getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""
            given = node.args[:1] if name in ("Flaw", "Unchecked", "TooLarge", "_unchecked") else []
            given += [k.value for k in node.keywords if k.arg == "unchecked"] if name else []
            for text in given:
                parts = text.values if isinstance(text, ast.JoinedStr) else [text]
                if any(isinstance(part, ast.Constant) and len(part.value) > 24 for part in parts):
                    yield "".join(
                        p.value if isinstance(p, ast.Constant) else "image" for p in parts
                    )


def test_every_reason_has_a_code_of_the_list():
    reasons = {*wordings(), *_UNEXPLAINED.values()}
    assert len(reasons) > 50
    assert [reason for reason in reasons if code_of(reason) not in CODES] == []


def test_other_causes_have_codes_too():
    assert code_of("verl-uri-escapes") == "verl-uri-escapes"
    assert code_of("The row has no 'label'.") == "the-row-has-no-label"


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    image = str(drawing(tmp_path / "a.png", side=56))
    rows = [("?", image), ("<image><image>", image), ("?", "https://host.invalid/a.png")]
    jsonl(
        tmp_path / "a.jsonl", [{"id": n, "text": t, "images": [i]} for n, (t, i) in enumerate(rows)]
    )
    run = auditor(tmp_path, "reference", capsys, monkeypatch)
    return lambda *words: run("a.jsonl", *words)


def test_a_gate_passes_for_the_causes_that_are_accepted(tmp_path, audit):
    assert [audit(f"--accept={code}").code for code in ("remote", "marks-mismatch")] == [1, 2]
    ran = audit("--accept=marks-mismatch", "--accept=remote", "--accept=typo", "--table=t.jsonl")
    assert ran.code == 0, ran
    assert "every other row arrives; 2 rows accepted (marks-mismatch, remote)" in ran.out
    assert "--accept typo: no row fails for that cause" in ran.out
    table = map(json.loads, (tmp_path / "t.jsonl").read_bytes().splitlines())
    assert [(row["code"], row["accepted"]) for row in table] == [
        ("marks-mismatch", True),
        ("remote", True),
    ]


def test_a_job_that_crashes_cannot_be_accepted(tmp_path, audit):
    (tmp_path / "a.png").write_bytes(b"no image")
    ran = audit("--accept=image-corrupt", "--accept=marks-mismatch", "--accept=remote")
    assert (ran.code, "does not cover a job that" in ran.out) == (1, True), ran


@pytest.mark.parametrize("option", ["--processor=stand-in", "--max-prompt-length=9"])
def test_an_option_that_the_target_cannot_honour(audit, option):
    ran = audit(option)
    assert (ran.code, f"cannot honour {option.partition('=')[0]}" in ran.err) == (2, True), ran


def outlined_disc():
    image = Image.new("RGBA", (200, 200))
    ImageDraw.Draw(image).ellipse((20, 20, 180, 180), fill="orange", outline="black", width=2)
    return image


def one_red_bar_among_black():
    image = Image.new("RGBA", (320, 200))
    for at, colour in enumerate(("black", "red", "black", "black")):
        ImageDraw.Draw(image).rectangle((20 + 70 * at, 30 + 20 * at, 70 + 70 * at, 190), colour)
    return image


def window(colour):
    image = Image.new("RGBA", (320, 200))
    ImageDraw.Draw(image).rounded_rectangle((10, 10, 309, 189), 12, fill=colour)
    ImageDraw.Draw(image).text((40, 40), "Save the file?", fill="blue")
    return image


@pytest.mark.parametrize(
    ("image", "policy", "vanishes"),
    [
        (labelled_bars(), "dropped", True),
        (labelled_bars(), "on black", True),
        (labelled_bars("white"), "on white", True),
        (labelled_bars(), "on white", False),
        (labelled_bars("white"), "dropped", False),
        (labelled_bars(ground=(255, 255, 255, 0)), "dropped", False),
        (outlined_disc(), "dropped", False),
        (one_red_bar_among_black(), "dropped", True),
        (window("white"), "on white", False),
        (window("black"), "dropped", False),
        (labelled_bars().resize((2240, 1344)), "dropped", True),
    ],
)
def test_content_that_gets_the_colour_of_its_ground(image, policy, vanishes):
    readings, policy = readings_of(image), (("alpha", policy),)
    passed = PassedImage(TrueImage("", readings, frozenset(), None, dict), readings[policy], policy)
    assert bool(vanished(0, passed)) == vanishes
