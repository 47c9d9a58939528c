"""What a known-defect entry covers, and for how long."""

import re
import sys

import pytest
from msgspec.structs import replace

from pixelproof.api.observation import Raised
from pixelproof.api.scenario import CONTROL
from pixelproof.checks.violation import Violation
from pixelproof.known.cases import read_known
from pixelproof.known.defects import KnownFile, Symptom
from pixelproof.known.known_file import edited
from pixelproof.runner.excuses import Context, classify
from tests.support import break_reference, case_file, replay, run, write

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


def with_known(folder, *arguments, known=KNOWN, target="reference"):
    return run(folder, "--known", write(folder / "known.toml", known), *arguments, target=target)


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
from pixelproof.frameworks.reference import TARGET as T
TARGET = replace(T, name="mine", surfaces=(replace(T.surfaces[0], uses=("qwen-vl-utils",)), T.surfaces[2]))
"""


def test_a_shared_defect_covers_the_surfaces_that_use_its_library(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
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


ENTRY = KNOWN.removeprefix("format = 1\n")
HEAD = '# Ours.\nformat = 1\nextends   = "bundled"  # aligned\n'
STAYING = "\n# Ask the data team.\n" + ENTRY.replace("no-decoding", "other").replace(
    '"reference"', '"verl"'
).replace('["loader"]', '[ "sft" ]  # only here')


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_refreshed_file_keeps_its_comments_and_layout(tmp_path, newline):
    known = tmp_path / "known.toml"
    known.write_bytes(
        f"{HEAD}\n{ENTRY}{STAYING}# The end.\n".replace("\n", newline).encode("utf-8-sig")
    )
    break_reference(
        tmp_path, "image = load(source)", "image = load(source); assert image.width > 1"
    )
    ran = run(tmp_path, "-k", "(resizer and sweep_sizes) or witness", "--write-known", known)
    assert re.search("1 kept, [1-9] added, 1 removed", ran.out), ran
    kept = f"{HEAD}{STAYING}# The end.\n\n[[defects]]\n".replace("\n", newline)
    assert known.read_bytes().decode("utf-8-sig").startswith(kept)


@pytest.mark.parametrize(
    "rest",
    [
        STAYING,
        'fixed = [\n  "a",  # since May\n]\n' + STAYING,
        STAYING + '\n# Too slow.\n[leave_out.verl]\nsft = "why"\n',
        'defects = [{ id = "a", uses = ["x"], explanation = "", symptoms = [{ kind = "crash" }], witness.rows = [{}] }]  # inline\n',
    ],
    ids=["plain", "fixed", "table", "inline"],
)
def test_each_layout_of_a_file_can_be_changed(tmp_path, rest):
    before = read_known(write(tmp_path / "before.toml", HEAD + rest))
    new = read_known(write(tmp_path / "new.toml", KNOWN)).defects
    after = replace(before, defects=new, fixed=(*before.fixed, "b"))
    text = edited(HEAD + rest, before, after)
    assert read_known(write(tmp_path / "after.toml", text)) == after
    comments = set(re.findall("#.*", HEAD + rest)) - {"# only here"}  # that goes with its entry
    assert set(re.findall("#.*", text)) == comments


def test_selecting_a_surface_selects_its_witnesses(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    both = KNOWN.replace('["loader"]', '["loader", "dataset"]')
    ran = with_known(tmp_path, "-k", "dataset and not (sweep or law)", known=both)
    assert (ran.known, [each["name"] for each in ran.run["surfaces"]]) == (
        {"no-decoding"},
        ["dataset"],
    )


def test_an_entry_is_not_stale_while_it_shows_on_a_surface_that_is_not_selected(tmp_path):
    break_reference(
        tmp_path,
        "images = [load(",
        'assert "%" not in str(record), "No such file"; images = [load(',
    )
    both = KNOWN.replace('["loader"]', '["loader", "dataset"]')
    ran = with_known(tmp_path, "-k", "loader and witness", known=both)
    assert (ran.code, ran.run["fixed"], ran.run["cleared"]) == (0, [], []), ran


def test_a_finding_that_is_met_in_a_witness_names_its_own_case(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    entry = (
        ENTRY.replace("no-decoding", "other")
        .replace("crash", "resized")
        .replace("wrong-image", "padded")
    )
    new = with_known(tmp_path, "-k", "witness", known="format = 1\n" + entry).findings("new")[0]
    assert "pixelproof-cases" in new["replay"]
    assert replay(tmp_path, new).kinds("new") == {"crash"}
    [known] = with_known(tmp_path, "-k", "witness and other", known=KNOWN + entry).findings("known")
    assert known["replay"].startswith("pixelproof run no-decoding ")


def test_an_error_that_depends_on_the_path_is_the_same_in_every_run(tmp_path):
    fickle = 'raise [KeyError, OSError, TypeError][__import__("zlib").crc32(source.encode()) % 3]'
    break_reference(
        tmp_path,
        "image = load(source)",
        f"image = load(source)\n    if image.width == 1 and isinstance(source, str): {fickle}",
    )
    (tmp_path / "s").mkdir()
    chosen = "-k", "resizer and (sweep_sizes or witness)", "--scratch", "s"
    assert run(tmp_path, *chosen, "--write-known", "known.toml").code == 1
    assert [run(tmp_path, *chosen, "--known", "known.toml").code for _ in range(3)] == [0, 0, 0]


@pytest.fixture
def bundled(tmp_path, monkeypatch):
    """Make KNOWN the bundled catalogue."""
    file = write(tmp_path / "bundled" / "known.toml", KNOWN)
    monkeypatch.setattr("pixelproof.runner.plan.BUNDLED", file.parent)


def test_a_hosts_file_builds_on_the_bundled_list_only_if_it_says_so(tmp_path, bundled):
    break_reference(tmp_path, DECODE, "parts.path")
    case, extending = case_file(tmp_path, SIBLING), 'format = 1\nextends = "bundled"\n'
    assert with_known(tmp_path, case, known=extending).code == 0
    assert with_known(tmp_path, case, known="format = 1").code == 1
    back = with_known(tmp_path, "-k", "no-decoding", known=extending + 'fixed = ["no-decoding"]')
    assert (back.code, back.known) == (1, set())
    assert "no-decoding is back, which" in back.out


def test_a_fixed_bundled_defect_is_said_and_then_recorded_as_fixed(tmp_path, bundled):
    replayed = run(tmp_path, "no-decoding")
    assert (replayed.code, replayed.run["replayed"]) == (0, {"no-decoding": True})
    assert "FIXED no-decoding no longer reproduces: its witness passes" in replayed.out
    assert run(tmp_path, "-k", "no-decoding", "--write-known", "mine.toml").code == 0
    assert read_known(tmp_path / "mine.toml") == KnownFile(
        extends="bundled", fixed=("no-decoding",)
    )


# Both rows go wrong, and only together: an entry for the first does not cover the second.
SWAPPED = (
    "        images = [sample.images for sample in samples]",
    "        images = [sample.images for sample in samples]\n"
    "        if any(each[0].size == (1, 1) for each in images): images.reverse()",
)
PAIR = 'rows = [{ images = [{ size = [1, 1] }] }, { images = [{ name = "a b.png" }] }]'


def test_the_same_run_passes_with_the_file_that_it_wrote(tmp_path):
    break_reference(tmp_path, *SWAPPED)
    case = case_file(tmp_path, PAIR, '["batch"]')
    assert run(tmp_path, case, "--write-known", "known.toml").code == 1
    again = run(tmp_path, case, "--known", "known.toml")
    assert (again.code, len(again.known) > 1) == (0, True), again


def test_a_finding_that_no_witness_shows_is_not_left_in_the_file(tmp_path):
    third_call = 'load.calls = getattr(load, "calls", 0) + 1; assert load.calls != 3'
    break_reference(
        tmp_path, "    return image.convert", f"    {third_call}\n    return image.convert"
    )
    ran = run(tmp_path, "-k", "loader and (sweep_sizes or witness)", "--write-known", "known.toml")
    assert (ran.code, read_known(tmp_path / "known.toml").defects) == (1, ())
    assert "On loader a finding depends on earlier calls" in ran.out


RETURNS_NOTHING = '    return image.convert("RGB")', "    return None"


def test_a_failed_control_is_never_recorded(tmp_path):
    break_reference(tmp_path, *RETURNS_NOTHING)
    ran = run(tmp_path, case_file(tmp_path, SIBLING), "--write-known", "known.toml")
    assert (ran.code, read_known(tmp_path / "known.toml").defects) == (1, ())
    assert "Nothing is recorded for loader, where even a plain image fails" in ran.out


def test_an_entry_that_excuses_every_image_is_no_plain_pass(tmp_path):
    break_reference(
        tmp_path, "def load_for_patches(", "load_for_patches = lambda source: None\ndef unused("
    )
    entry = KNOWN.replace("loader", "resizer").partition("when")[0]
    entry += 'symptoms = [{ kind = "crash" }]\nwitness.rows = [{ images = [{}] }]'
    alone = with_known(tmp_path, "-k", "resizer and control", known=entry)
    assert (alone.code, "no image was compared" in alone.out) == (2, True), alone
    among_others = with_known(tmp_path, "-k", "control", known=entry)
    assert among_others.out.endswith("NO IMAGE compared on resizer\n")


RESIZE = "(-(-image.width // STEP) * STEP, -(-image.height // STEP) * STEP)"
TWO_DEFECTS = (
    BY_FIELDS.replace("loader", "resizer")
    + """
[[defects]]
id = "wrong-grid"
target = "reference"
explanation = "A narrow image is put on the wrong grid."
surfaces = ["resizer"]
when = "narrow"
symptoms = [{ kind = "resized" }]
witness.rows = [{ images = [{ size = [280, 56] }] }]
"""
)
BOTH_TRIGGERS = SIBLING.replace("decoys", "size = [280, 56], decoys")
WITH_URIS = """
from dataclasses import replace
from pixelproof.frameworks.reference import TARGET as T
TARGET = replace(T, surfaces=(replace(T.surfaces[1], forms=("path", "uri"), resizes={"uri": T.surfaces[1].resizes["path"], **T.surfaces[1].resizes}),))
"""


def run_with_two_defects(folder):
    write(folder / "mine.py", WITH_URIS)
    break_reference(folder, DECODE, "parts.path")
    break_reference(folder, RESIZE, f"(168, 84) if image.width > 4 * image.height else {RESIZE}")
    case = case_file(folder, BOTH_TRIGGERS, '["resizer"]')
    return with_known(folder, case, known=TWO_DEFECTS, target="mine:TARGET")


def test_two_known_defects_on_one_image_are_known(tmp_path):
    ran = run_with_two_defects(tmp_path)
    assert (ran.code, ran.kinds("known")) == (0, {"pixels-changed"}), ran


@pytest.mark.parametrize("when", ["True", '"%" in str(source)', "image.width > 4 * image.height"])
def test_a_third_bug_beside_two_known_defects_is_new(tmp_path, when):
    loaded = "    image = load(source)\n"
    inverted = f"{loaded}    if {when}: image = image.point(lambda level: 255 - level)\n"
    break_reference(tmp_path, loaded, inverted)
    assert run_with_two_defects(tmp_path).kinds("new") == {"pixels-changed"}


def test_intended_behaviour_is_advisory_and_keeps_its_id(tmp_path):
    break_reference(tmp_path, DECODE, "parts.path")
    case = case_file(tmp_path, SIBLING)
    ran = with_known(tmp_path, case, "--strict", known=KNOWN + "intended = true")
    assert (ran.code, [each["known_id"] for each in ran.findings("advisory")]) == (
        0,
        ["no-decoding"],
    )


@pytest.mark.parametrize(
    ("when", "status"), [("uneven-mini-batches", "known"), ("two-ranks", "new")]
)
def test_a_lost_row_explains_only_a_crash_on_an_uneven_batch(tmp_path, when, status):
    [entry] = read_known(write(tmp_path / "known.toml", BY_FIELDS)).defects
    loss = replace(entry, when="", symptoms=(Symptom(kind="row-dropped", exception="OSError"),))
    end = replace(entry, when=when, symptoms=(Symptom(kind="crash", exception="KeyError"),))
    marks = frozenset({"OSError at a.py:1", "KeyError at b.py:2"})
    context = Context(scenario=CONTROL, defects=[loss, end], witness_marks=lambda defect: marks)
    crash = Violation(
        "crash",
        "KeyError",
        "every row",
        "KeyError",
        traits=(frozenset(),),
        logged=Raised(("OSError",), "a.py:1"),
        raised=(Raised(("KeyError",), "b.py:2"),),
    )
    assert classify(crash, context).status == status
