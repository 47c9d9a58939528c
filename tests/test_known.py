"""What a known-defect entry covers, and for how long."""

import shutil
import sys

import pytest

from pixelproof.catalogue.cases import BUNDLED, read_known
from tests.support import break_reference, case_file, run, write

DECODE = "os.fsdecode(unquote_to_bytes(parts.path))"
KNOWN = """format = 1
[[defects]]
id = "no-decoding"
target = "reference"
explanation = "URIs are not decoded."
surfaces = ["loader"]
when = "family:uri escapes"
symptoms = [{ kind = "crash", match = "No such file" }, { kind = "wrong-image", match = "^decoy escaped" }]
witness.rows = [{ images = [{ name = "a b.png", form = "uri" }] }]
"""
SIBLING = 'rows = [{ images = [{ name = "a b.png", form = "uri", decoys = ["escaped"] }] }]'


def with_known(folder, *arguments, known=KNOWN):
    return run(folder, "--known", write(folder / "known.toml", known), *arguments)


def test_a_known_defect_fails_only_a_strict_run(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    ran = with_known(tmp_path, case_file(tmp_path, SIBLING))
    assert (ran.code, ran.known) == (0, {"no-decoding"})
    assert "URIs are not decoded." in ran.out
    assert with_known(tmp_path, "mine.toml", "--strict").code == 1
    assert not (tmp_path / "pixelproof-cases").exists()


def test_a_half_right_fix_does_not_hide_behind_the_entry(tmp_path):
    raw_first = f'parts.path if os.path.exists(parts.path[os.name == "nt" :]) else {DECODE}'
    break_reference(tmp_path, DECODE, raw_first)
    ran = with_known(tmp_path, case_file(tmp_path, SIBLING))
    assert (ran.code, ran.kinds("new")) == (1, {"wrong-image"})


@pytest.mark.parametrize(
    "narrower",
    ['versions = "<1"', 'platforms = ["darwin"]', 'dependencies = { pillow = "<2" }'],
)
def test_an_entry_covers_only_its_range(tmp_path, narrower):
    break_reference(tmp_path, DECODE, "parts.path")
    narrower = narrower.replace("darwin", "linux" if sys.platform == "darwin" else "darwin")
    assert with_known(tmp_path, case_file(tmp_path, SIBLING), known=KNOWN + narrower).code == 1


def test_the_other_rows_are_judged_when_a_known_defect_takes_the_call_down(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    break_reference(tmp_path, 'record["text"]', '"Other."')
    scenario = 'rows = [{ images = [{ name = "a b.png", form = "uri" }] }, { images = [{}] }]'
    case = case_file(tmp_path, scenario, '["dataset"]')
    ran = with_known(tmp_path, case, known=KNOWN.replace("loader", "dataset"))
    assert ran.known == {"no-decoding"}
    assert ran.run["surfaces"][0]["images"] == 2
    assert ran.kinds("new") == {"text-changed"}


BY_FIELDS = KNOWN.replace('match = "No such file"', 'exception = "OSError"').replace(
    'match = "^decoy escaped"', 'decoys = ["escaped"]'
)
READ = "    return (base / path).read_bytes()"
TWO_NAMES = 'rows = [{ images = [{ name = "a b.png", form = "uri" }] }, { images = [{ name = "中.png", form = "uri" }] }]'


def test_an_entry_outlives_a_renamed_function_and_a_reworded_message(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    reworded = '    if not (base / path).exists():\n        raise FileNotFoundError("gone")\n'
    break_reference(tmp_path, READ, reworded + READ)
    for _ in ("definition", "call"):
        break_reference(tmp_path, "read_bytes(source", "fetch(source")
    ran = with_known(tmp_path, case_file(tmp_path, TWO_NAMES), known=BY_FIELDS)
    assert (ran.code, ran.known) == (0, {"no-decoding"}), ran


def test_the_same_exception_from_another_line_is_new(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    other = '    if "%E4" in path:\n        raise FileNotFoundError("No such file")\n'
    break_reference(tmp_path, READ, other + READ)
    ran = with_known(tmp_path, case_file(tmp_path, TWO_NAMES), known=BY_FIELDS)
    assert [(f["row"], f["status"]) for f in ran.run["findings"]] == [(0, "known"), (1, "new")]


def test_a_half_right_fix_does_not_hide_behind_fields_either(tmp_path):
    raw_first = f'parts.path if os.path.exists(parts.path[os.name == "nt" :]) else {DECODE}'
    break_reference(tmp_path, DECODE, raw_first)
    ran = with_known(tmp_path, case_file(tmp_path, SIBLING), known=BY_FIELDS)
    assert (ran.code, ran.kinds("new")) == (1, {"wrong-image"})


USING = """
from dataclasses import replace
from pixelproof.targets.reference import TARGET as T
TARGET = replace(T, name="mine", surfaces=(replace(T.surfaces[0], uses=("qwen-vl-utils",)), T.surfaces[2]))
"""


def test_a_shared_defect_covers_the_surfaces_that_use_its_library(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    shutil.copytree(BUNDLED, tmp_path / "copy" / "pixelproof" / "cases")
    write(tmp_path / "mine.py", USING)
    ran = run(tmp_path, case_file(tmp_path, SIBLING, "[]"), target="mine:TARGET")
    found = {each["surface"]: each["known_id"] for each in ran.run["findings"]}
    assert found == {"loader": "qwen-uri-escapes", "dataset": None}, ran


def test_a_stale_entry_of_the_host_fails(tmp_path):
    ran = with_known(tmp_path, "-k", "no-decoding")
    assert (ran.code, ran.run["fixed"], ran.run["stale"]) == (1, ["no-decoding"], ["no-decoding"])
    assert "STALE no-decoding" in ran.out


def test_writing_and_refreshing_the_hosts_file(tmp_path):
    known, chosen = tmp_path / "known.toml", ("-k", "(resizer and sweep_looks) or test_witness")
    write(known, KNOWN.replace('"reference"', '"verl"').replace("loader", "sft"))
    break_reference(
        tmp_path,
        "image = load(source)",
        'image = load(source); assert getattr(source, "mode", "") != "P"',
    )
    assert run(tmp_path, *chosen, "--write-known", known).code == 1
    foreign, entry = read_known(known).defects
    assert (entry.surfaces, entry.when) == (("resizer",), "family:pil mode:P")
    assert run(tmp_path, *chosen, "--known", known).code == 0

    break_reference(tmp_path, "; assert", "  # assert")
    run(tmp_path, "-k", "control and resizer", "--write-known", known)
    assert read_known(known).defects == (foreign, entry)  # its witness did not run
    run(tmp_path, *chosen, "--write-known", known)
    assert read_known(known).defects == (foreign,)
