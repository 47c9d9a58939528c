"""Standalone scripts, for each way in which a scenario can be staged and checked."""

import re
import sys

import pytest

from pixelproof.catalogue.cases import BUNDLED, every_case, read_catalogue
from pixelproof.engine.plan import with_built_in
from pixelproof.model.errors import UsageError
from pixelproof.repro import script_for
from tests.support import break_reference, case_file, execute, write
from tests.test_seeded_faults import FAULTS

# Their witnesses need a length limit, a tool, an agent's turns or a link.
REPLAYED_ONLY = {
    "agl-file-read-late",
    "swift-link-dot-dot",
    "trl-truncation",
    "verl-filter-ignores-images",
    "verl-filter-patch-size",
    "verl-loop-ignores-limit",
    "verl-sft-truncation",
    "verl-tool-several-images",
    "verl-tool-without-image",
}
ONE = "rows = [{ images = [{ %s }] }]"
SCENARIOS = {
    "swapped channels": ONE % 'form = "http-redirect", name = "a b.png"',
    "resized images are flipped": ONE % "size = [57, 85], form = 'pil'",
    "plain paths are decoded": ONE % 'name = "中%20.png", decoys = ["unescaped"]',
    "the last row is lost": 'rows = [{ images = [{ form = "relative" }] }, { blank = "none" }]',
    "only files are rotated": 'again = "bytes"\n' + ONE % 'orientation = 6, form = "data-url"',
    "select sorts its indices": 'operations = [{ name = "select", numbers = [1, 0] }]\nrows = [{}, {}]',
    "concat extends in place": 'again = "unchanged"\noperations = [{ name = "concat" }]\n'
    + ONE % "",
    "truncated files are filled in": ONE % 'damage = "truncated"',
}


@pytest.mark.parametrize("fault", SCENARIOS)
def test_a_script_passes_until_the_fault_is_put_in(tmp_path, fault):
    surface, _, _, line, slip = FAULTS[fault]
    case = case_file(tmp_path, SCENARIOS[fault], "[]")
    script = write(tmp_path / "script.py", script_for(str(case), ["reference"], None, surface))
    temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path))
    passing = execute(tmp_path, [sys.executable, script], **temporary)
    assert passing.code == 0, passing
    break_reference(tmp_path, line, slip)
    assert "AssertionError" in execute(tmp_path, [sys.executable, script], **temporary).err


def test_every_bundled_case_has_a_script_that_stands_alone():
    cases = [
        named.case
        for named in every_case(read_catalogue([BUNDLED]), with_built_in([]))
        if named.case.target
    ]
    for case in cases:
        if case.id.endswith("double-colon") and sys.platform == "win32":
            continue  # Windows holds no such file
        if case.id in REPLAYED_ONLY:
            needs_link = case.id == "swift-link-dot-dot" and sys.platform == "win32"
            said = "a symbolic link takes" if needs_link else f"run `pixelproof run {case.id} "
            with pytest.raises(UsageError, match=said):
                script_for(case.id, [], None, None)
            continue
        script = script_for(case.id, [], None, None)
        compile(script, case.id, "exec")
        assert not re.search(r"^\s*(from|import) pixelproof", script, re.M)
        assert script.isascii()
