"""Each witness, and its standalone script, fails where its entry says and passes elsewhere."""

import json
import sys

import pytest

from pixelproof.catalogue.cases import witness_case
from pixelproof.catalogue.defects import in_range
from pixelproof.engine.plan import make_plans
from pixelproof.engine.settings import Settings
from pixelproof.model.versions import within
from tests.support import execute, run, write
from tests.test_repro import generated

pytestmark = pytest.mark.on("any")

# Witnesses that another defect of the release stops first.
BEHIND_ANOTHER = {
    ("agentlightning", "1.0.1"): {"agl-uri-drive", "agl-uri-escapes", "agl-uri-localhost"},
    ("verl", "0.5.0"): {"verl-bytes-input-mutated", "verl-null-bytes"},
    ("verl", "0.6.1"): {"verl-null-bytes"},
    ("verl", "0.7.0"): {
        "verl-alpha-dataset",
        "verl-bytes-beside-paths",
        "verl-exif-dataset",
        "verl-inline-null-image",
        "verl-second-resize",
        "verl-null-resize-options",
        "verl-bytes-io",
        "verl-filter-null-images",
        "verl-empty-images",
        "verl-frame-list-grid",
        "verl-loop-clip-rate",
        "verl-video-colon",
        "verl-video-cut-short",
        "verl-video-uri-escapes",
        "verl-video-uri-localhost",
    },
}
# One interpreter for all the scripts: each would spend ten seconds on the import.
DRIVER = """
import json, locale, os, pathlib, runpy, tempfile, traceback
home, failed, usual = pathlib.Path.cwd(), [], locale.setlocale(locale.LC_CTYPE)
for script in sorted(home.glob("scripts/*.py")):
    compile(script.read_bytes(), script, "exec")  # apart, since Pillow raises SyntaxError too
    os.chdir(tempfile.mkdtemp())
    try:
        runpy.run_path(str(script))["run_case"]()
    except Exception as error:
        assert not isinstance(error, (NameError, ImportError)), traceback.format_exc()
        failed.append(script.stem)
    locale.setlocale(locale.LC_CTYPE, usual)
(home / "failed.json").write_text(json.dumps(failed))
"""


def behind_another(target, version):
    is_unpicklable = target == "verl" and within(version, ">=0.7")
    spawned = {"verl-spawned-loader-dataframe"} if is_unpicklable else set()
    # The rate has to reach Transformers before it can be cut short there.
    clock = {"verl-clip-whole-seconds"} if is_unpicklable else set()
    return BEHIND_ANOTHER.get((target, version), set()) | spawned | clock


@pytest.fixture
def applicable(target, version):
    [plan] = make_plans(Settings(targets=(target,)))
    return [
        defect
        for defect in plan.defects
        if any(within(version, surface.versions) for surface in plan.surfaces(defect.surfaces))
        and (target, defect.witness.container, within(version, "<0.7.1")) != ("verl", "jsonl", True)
    ]


def test_witnesses(tmp_path, target, version, applicable):
    ran = run(tmp_path, "-k", "test_witness", target=target)
    affected = {defect.id for defect in applicable if in_range(defect, version)}
    assert (ran.code, ran.run["fixed"]) == (0, []), ran
    assert ran.known == affected - behind_another(target, version)


def test_scripts(tmp_path, target, version, applicable):
    visible = [each for each in applicable if each.id not in behind_another(target, version)]
    scripts = {defect.id: generated(witness_case(defect).case) for defect in visible}
    telling = [defect for defect in visible if scripts[defect.id]]
    for defect in telling:
        write(tmp_path / "scripts" / f"{defect.id}.py", scripts[defect.id])
    # A pixelproof that cannot be imported shows that the scripts do without it.
    write(tmp_path / "copy" / "pixelproof" / "__init__.py", "raise ImportError")
    done = execute(
        tmp_path,
        [sys.executable, "-c", DRIVER],
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "HF_HOME"), str(tmp_path)),
        PYTHONUTF8="0",
        LC_ALL="C.UTF-8",
        HF_HUB_OFFLINE="1",
    )
    assert done.code == 0, done
    failed = json.loads((tmp_path / "failed.json").read_bytes())
    # A script knows no catalogue, so it fails on any defect that has the same witness.
    live = {(each.witness, each.surfaces) for each in applicable if in_range(each, version)}
    assert set(failed) == {each.id for each in telling if (each.witness, each.surfaces) in live}
