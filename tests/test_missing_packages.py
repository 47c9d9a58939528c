"""A package that the machine lacks is no finding, and no pass. A broken import is a finding."""

import textwrap

import pytest
import tomlkit
from packaging.requirements import Requirement

from pixelproof.runner.missing_packages import IN_OUR_EXTRAS
from tests.audits import drawing, jsonl
from tests.support import ROOT, break_reference, case_file, pixelproof, run, write

RESIZING = "image = load(source)"
TWO_ROWS = "rows = [{ images = [{}] }, { images = [{ size = [84, 84] }] }]"
CATCHING = "try:\n    import flash_attn\nexcept ImportError as error:\n    "
LACKING = {
    "an import": "from flash_attn.bert_padding import unpad_input",
    "with a cause": CATCHING + "raise RuntimeError('no kernel') from error",
    "raised in the handler": CATCHING + "raise RuntimeError('no kernel') from None",
    "as text": "raise RuntimeError(\"Caught in worker 0: No module named 'flash_attn'\")",
    "looked for": "raise ImportError('It needs a kernel: `pip install flash_attn`.')",
}
BROKEN = {
    "its own module": "import pixelproof.frameworks.reference.gone",
    "its own name": "from pixelproof.frameworks.reference.library import gone",
    "a sibling without its package": "import training_path",
    "a part of an installed package": "import numpy.gone",
    "a module of another platform": "__import__('fcntl' if os.name == 'nt' else 'winreg')",
    "a fallback that crashes": CATCHING + "image.size[2]",
}


def second_row_runs(folder, code):
    lines = f"{RESIZING}\n    if image.width == 84:\n{textwrap.indent(code, ' ' * 8)}"
    break_reference(folder, RESIZING, lines)
    return run(folder, case_file(folder, TWO_ROWS, '["resizer"]'))


@pytest.mark.parametrize("name", LACKING)
def test_a_row_that_lacks_a_package_is_not_run(tmp_path, name):
    ran = second_row_runs(tmp_path, LACKING[name])
    [counts] = ran.run["surfaces"]
    assert (ran.code, ran.run["findings"], counts["laws"]["cases"]) == (2, [], 1), ran
    assert "it imports flash_attn, which is not installed" in counts["not_run"]
    assert ran.out.endswith("; NOT RUN resizer\n")
    assert "pip install" not in ran.out  # none of our extras has it, so it may be a typo


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_import_is_a_finding(tmp_path, name):
    ran = second_row_runs(tmp_path, BROKEN[name])
    assert (ran.code, ran.kinds("new")) == (1, {"crash"}), ran


def test_a_row_that_is_dropped_for_lack_of_a_package_is_not_run(tmp_path):
    dropping = """try:
            records[1:] and __import__("flash_attn")
        except ImportError as error:
            print(f"skipping a row: {error}")
            del records[1:]
        samples +="""
    break_reference(tmp_path, "samples +=", dropping)
    ran = run(tmp_path, case_file(tmp_path, TWO_ROWS, '["dataset"]'))
    assert (ran.code, ran.run["findings"], "imports flash_attn" in ran.out) == (2, [], True), ran


def test_a_warning_about_an_optional_package_excuses_no_lost_row(tmp_path):
    warning = """print("failed: No module named 'flash_attn'"); del records[1:]; samples +="""
    break_reference(tmp_path, "samples +=", warning)
    assert run(tmp_path, case_file(tmp_path, TWO_ROWS, '["dataset"]')).kinds("new") == {
        "row-dropped"
    }


NEEDY = """
from dataclasses import replace
from pixelproof.frameworks.reference import TARGET as T

def undeclared():
    import a_missing_dependency.part

TARGET = replace(T, surfaces=(
    T.surfaces[0],
    replace(T.surfaces[1], needs=("pillow>=99", "numpy")),
    replace(T.surfaces[2], connect=undeclared),
    replace(T.surfaces[3], connect=lambda: lambda job: __import__("cachetools")),
))
"""


def test_a_surface_that_lacks_a_package_is_an_error_until_it_is_left_out(tmp_path):
    write(tmp_path / "needy.py", NEEDY)
    ran = run(tmp_path, "-k", "control", target="needy:TARGET")
    names = [each["name"] for each in ran.run["surfaces"] if each["not_run"]]
    assert (ran.code, len(names)) == (2, 3), ran
    assert ran.out.endswith(f'NOT RUN {", ".join(names)}; pip install cachetools "pillow>=99"\n')
    advice = (line.strip() for error in ran.run["errors"] for line in error.splitlines()[2:])
    known = write(tmp_path / "known.toml", "\n".join(dict.fromkeys(advice)))
    again = run(tmp_path, "-k", "control", "--known", known, target="needy:TARGET")
    assert (again.code, again.out.endswith(f"LEFT OUT {', '.join(names)}\n")) == (0, True), again


def test_we_advise_just_what_our_extras_install():
    project = tomlkit.parse((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"].values()
    named = {Requirement(line).name for extra in extras for line in extra} - {"pytest-xdist"}
    assert set(IN_OUR_EXTRAS.values()) == named


def test_an_audit_blames_no_row_for_a_missing_package(tmp_path):
    opened = '    return image.convert("RGB")'
    break_reference(
        tmp_path, opened, f"    if image.width == 84:\n        import flash_attn\n{opened}"
    )
    for side in (56, 84):
        drawing(tmp_path / f"{side}.png", side=side)
    rows = [{"id": n, "text": "Hi.", "images": [f"{n}.png"]} for n in (56, 84)]
    jsonl(tmp_path / "train.jsonl", rows)
    options = "--target", "reference", "--write-clean", "clean"
    ran = pixelproof(tmp_path, "audit", "train.jsonl", *options)
    assert (ran.code, (tmp_path / "clean").exists()) == (2, False), ran
    assert ("imports flash_attn" in ran.err, "pip install" in ran.err) == (True, False), ran
