"""What the first release offered keeps working. The files in format-1/ are never regenerated."""

import inspect
import json
import shutil
import sys

import pytest

import pixelproof as package
from pixelproof.cli import main
from tests.support import ROOT, break_reference, pixelproof, run, write

STORED = ROOT / "tests" / "format-1"
NAMES = json.loads((STORED / "names.released").read_bytes())
OUTSIDE = "tinyvlm_target:TARGET"
UNDECODED = "os.fsdecode(unquote_to_bytes(parts.path))", "parts.path"

DOCUMENTED = {
    "Grid": "step min_pixels max_pixels resample holds",
    "Limit": "when reason advisory refusal holds",
    "Surface": "name layer api connect forms claim versions containers operations resizes resize_options limits relative_to shuffles effort crowd patience",
    "Target": "name module surfaces distribution requires cases shared",
    "Job": "rows shards steps limit inline",
    "Ref": "kind value size options",
    "Returned": "id images text dropped reward request",
    "RowInput": "id text images conversation",
}
FLAGS = {
    "run": "--target --profile --seed --budget -k --strict --known --write-known --save --jobs -n --timeout --scratch --json --junit --markdown --html",
    "report": "--json --markdown --html",
    "repro": "--surface --target --known",
    "list": "--markdown --target --known",
    "audit": "--target --image-column --prompt-column --processor --max-prompt-length --sample --seed --allow-remote --max-pixels --max-row-bytes --jobs -n --timeout --scratch --json --html",
}


def holds(new, old):
    """Whether `new` has all that `old` has. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_fields_that_the_docs_showed(name):
    assert set(DOCUMENTED[name].split()) <= set(
        inspect.signature(getattr(package, name)).parameters
    )


def test_the_strategies_take_their_arguments():
    from pixelproof import strategies
    from pixelproof.frameworks.reference import TARGET

    pictures = ["names", "sizes", "large", "looks", "options", "damage", "drives"]
    rows = [*pictures, "many-images", "text-only", "texts", "turns"]
    scenarios = [*rows, "forms", "shards", "text-files", "data-names", "operations"]
    again = ["", "unchanged", "reversed", "halved", "form", "uri"]
    made = [
        strategies.file_names(platform="darwin"),
        strategies.image_sizes(large=False),
        strategies.pictures(forms=["uri"], vary=pictures),
        strategies.rows(count=2, forms=["path"], vary=rows, size=(84, 56)),
        strategies.batch_operations(names=["pad"]),
        strategies.scenarios(TARGET.surfaces[3], vary=scenarios, again=again, drives=2),
    ]
    assert not any(strategy.is_empty for strategy in made)


def test_traits_and_kinds_still_serve_in_a_known_file(tmp_path):
    symptoms = ", ".join(f'{{ kind = "{kind}", match = "." }}' for kind in NAMES["kinds"])
    entry = f'id = "d"\ntarget = "reference"\nexplanation = "x"\nsurfaces = ["loader"]\nwhen = "{"|".join(NAMES["traits"])}"'
    text = f"format = 1\n[[defects]]\n{entry}\nsymptoms = [{symptoms}]\nwitness.rows = [{{}}]"
    assert main(["list", "--known", str(write(tmp_path / "known.toml", text))]) == 0


def test_an_outside_target(tmp_path):
    shutil.copytree(STORED / "outside", tmp_path / "copy")
    ran = run(tmp_path, target=OUTSIDE)
    assert (ran.code, ran.known) == (0, {"tiny-uri-escapes"}), ran
    compared = {each["name"] for each in ran.run["surfaces"] if each["images"]}
    assert compared == {"load", "patches", "rows", "batch"}
    assert "refused" in ran.kinds("advisory")
    assert "tinyvlm" in pixelproof(tmp_path, "repro", "tiny-uri-escapes", "--target", OUTSIDE).out


@pytest.mark.parametrize("command", FLAGS)
def test_commands_and_flags(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    offered = capsys.readouterr().out.replace(",", " ").split()
    assert [flag for flag in FLAGS[command].split() if flag not in offered] == []


@pytest.mark.parametrize("target", NAMES["surfaces"])
def test_ids(capsys, target):
    ids = [name for name, own in (NAMES["cases"] | NAMES["defects"]).items() if own in (target, "")]
    assert main(["list", "--target", target]) == 0
    listed = capsys.readouterr().out.replace(":", " ").split()
    assert [name for name in (*NAMES["surfaces"][target], *ids) if name not in listed] == []


def test_saved_cases_replay(tmp_path):
    assert run(tmp_path, STORED / "saved").code == 0
    break_reference(tmp_path, *UNDECODED)
    ran = run(tmp_path, STORED / "saved")
    assert (ran.code, ran.kinds("new")) == (1, {"crash", "wrong-image"}), ran


def test_a_written_known_file_covers_what_it_did(tmp_path):
    break_reference(tmp_path, *UNDECODED)
    ran = run(tmp_path, STORED / "saved", "--known", STORED / "written-known.toml")
    stored = json.loads((STORED / "run.json").read_bytes())["runs"][0]
    if sys.platform == "win32":
        # The crash's entry names Linux's error for a name that is too long, and covers no other.
        known = set(stored["defects"]) - {"reference-loader-crash-4443dc43"}
        assert (ran.code, ran.known) == (1, known), ran
        assert [each["exception"] for each in ran.findings("new")] == ["FileNotFoundError"]
    else:
        assert (ran.code, ran.known) == (0, set(stored["defects"])), ran
    assert set(ran.run) >= set(stored)
    for key in ("surfaces", "findings"):
        assert set(ran.run[key][0]) >= set(stored[key][0])


@pytest.mark.parametrize("name", ["known.toml", "written-known.toml", "verl-known.toml"])
def test_known_files_open(capsys, name):
    assert main(["list", "--known", str(STORED / name)]) == 0
    entries = (STORED / name).read_text(encoding="utf-8").count("[[defects]]")
    assert capsys.readouterr().out.count("  known   ") == entries


@pytest.mark.parametrize("name", ["result.json", "run.json", "audit.json"])
def test_results_open_whole(tmp_path, name):
    reports = [f"--{kind}={tmp_path / kind}" for kind in ("json", "markdown", "html")]
    assert main(["report", str(STORED / name), *reports]) == 0
    stored, again = (json.loads(path.read_bytes()) for path in (STORED / name, tmp_path / "json"))
    assert stored["runs"][0]["findings"]
    assert holds(again, stored)
