"""The docs' examples run. Those that need a framework do in frameworks/test_docs.py."""

import re

import pytest

import pixelproof as package
from pixelproof.api.forms import FAMILIES
from pixelproof.api.scenario import Clip, Message, Picture, Row, Scenario, Training
from pixelproof.cli import main
from pixelproof.known.defects import Defect, Symptom
from tests.docs import PAGES, blocks, commands
from tests.support import ROOT, pixelproof, pytest_in, run, write
from tools import vocabulary

DOCS = ROOT / "docs"


def test_commands(tmp_path):
    examples = [words for words, needs in commands(DOCS / "using.md") if not needs]
    assert len(examples) > 1
    for words in examples:
        ran = pixelproof(tmp_path, *words)
        assert ran.code == 0, ran


def test_the_guide_to_a_new_target(tmp_path):
    library, target, *_ = blocks(DOCS / "extending.md", "python")
    write(tmp_path / "tinyvlm.py", library)
    write(tmp_path / "tinyvlm_target.py", target)
    (words, _), _ = commands(DOCS / "extending.md")
    ran = pixelproof(tmp_path, *words)
    assert (ran.code, len(target.splitlines()) < 60) == (0, True), ran

    write(tmp_path / "tinyvlm.py", library.replace('.convert("RGB")', '.convert("L")'))
    ran = run(tmp_path, "-k", "load and sizes", target=words[-1])
    assert "pixels-changed" in ran.kinds("new")
    saved = ran.findings("new")[0]["replay"].split()[2]
    write(tmp_path / "test_it.py", pixelproof(tmp_path, "repro", saved, "--target", words[-1]).out)
    assert "pixels-changed on load" in pytest_in(tmp_path, "test_it.py").out


def test_the_file_formats(tmp_path):
    case, known = blocks(DOCS / "reference" / "formats.md", "toml")
    ran = run(
        tmp_path,
        write(tmp_path / "case.toml", case),
        "--known",
        write(tmp_path / "known.toml", known),
    )
    assert (ran.code, ran.run["surfaces"][0]["laws"]["cases"]) == (0, 2), ran


def test_the_tables_of_traits_forms_and_decoys_are_current():
    written = (DOCS / "reference" / "vocabulary.md").read_text(encoding="utf-8")
    assert written == vocabulary.page() + "\n", (
        "run: python -m tools.vocabulary > docs/reference/vocabulary.md"
    )


def test_every_field_of_a_case_or_an_entry_is_documented():
    page = (DOCS / "reference" / "formats.md").read_text(encoding="utf-8")
    kinds = Scenario, Row, Message, Picture, Clip, Training, Defect, Symptom
    fields = [name for kind in kinds for name in kind.__struct_fields__]
    assert [name for name in fields if not re.search(rf"\b{name}\b", page)] == []


def test_the_hosts_file_of_the_ci_page(tmp_path, capsys):
    [text] = blocks(DOCS / "using.md", "toml")
    assert main(["list", "--known", str(write(tmp_path / "known.toml", text))]) == 0
    assert "  fixed   agl-uri-escapes" in capsys.readouterr().out


def test_the_guide_says_what_each_kind_of_reference_holds():
    page = (DOCS / "extending.md").read_text(encoding="utf-8").partition("| `Ref.kind`")[2]
    assert [family for family in FAMILIES if f"`{family}`" not in page.partition("##")[0]] == []


def test_the_interface_is_documented():
    pages = DOCS / "extending.md", DOCS / "using.md"
    page = "".join(each.read_text(encoding="utf-8") for each in pages)
    assert [name for name in package.__all__ if f"`{name}" not in page] == []


def test_the_readmes_commands_are_the_ones_that_ci_runs():
    script = (ROOT / ".ci" / "run").read_text(encoding="utf-8").splitlines()
    first, second = (
        line.partition("#")[0].strip() for line in blocks(PAGES[0], "sh")[1].splitlines()
    )
    assert f"{first} || failed=1" in script
    assert f"{second} || failed=1" in script


def test_the_action_takes_the_inputs_that_the_docs_give_it():
    action = (ROOT / "action.yml").read_text(encoding="utf-8")
    page = (
        (DOCS / "using.md")
        .read_text(encoding="utf-8")
        .partition("## In your CI")[2]
        .partition("\n## ")[0]
    )
    given = page.rpartition("with:")[2].partition("```")[0]
    inputs = re.findall(r"(?m)^  (\w+):$", action.partition("\noutputs:")[0])
    assert set(re.findall(r"(\w+): ", given)) < set(inputs)
    assert set(re.findall(r"(?m)^\| `(\w+)`", page)) == set(inputs)


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_files_that_the_docs_name_exist():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES[:1] + list(DOCS.glob("*.md")))
    named = set(re.findall(r"`([a-z_]+/[a-z_/]+\.py)`", text))
    folders = ROOT, ROOT / "conformance" / "pixelproof"
    assert len(named) > 10
    assert [name for name in named if not any((each / name).exists() for each in folders)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_tox_labels_exist(page):
    text, tox = (path.read_text(encoding="utf-8") for path in (page, ROOT / "toxfile.py"))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / file if file else page
        assert linked.exists(), file
        assert not anchor or anchor in anchors_of(linked), f"{file}#{anchor}"
    assert all(f'"{label}"' in tox for label in re.findall(r"tox -m (\w+)", text))
