"""Finding targets, and what installing us does to a host."""

import sys

import pytest

from pixelproof.frameworks import BUILT_IN, load_target
from pixelproof.known.documents import parse_toml
from pixelproof.staging.applicability import COMMON_LIMITS
from tests.support import ROOT, execute, pixelproof, write

CHOSEN = "from pixelproof.frameworks import installed_targets; print(*installed_targets())"


def install(folder, name, module, *, requires=(), entry_points=""):
    write(folder / "copy" / module / "__init__.py", "")
    info = folder / "copy" / f"{name.replace('-', '_')}-1.dist-info"
    write(
        info / "METADATA",
        f"Name: {name}\nVersion: 1\n" + "".join(f"Requires-Dist: {each}\n" for each in requires),
    )
    write(info / "entry_points.txt", entry_points)


def test_without_a_framework_there_is_nothing_to_run(tmp_path):
    (tmp_path / "verl").mkdir()  # a bare folder of that name
    ran = pixelproof(tmp_path, "run")
    assert ran.code == 2
    assert "no framework is installed" in ran.err


def test_a_shared_loader_runs_alone_but_not_as_a_dependency(tmp_path):
    install(tmp_path, "qwen-vl-utils", "qwen_vl_utils")
    assert execute(tmp_path, [sys.executable, "-c", CHOSEN]).out == "qwen-vl-utils\n"
    install(tmp_path, "transformers", "transformers")
    install(tmp_path, "trl", "trl", requires=["transformers>=5"])
    install(tmp_path, "ms-swift", "swift", requires=["trl<1"])
    assert execute(tmp_path, [sys.executable, "-c", CHOSEN]).out == "ms-swift\n"


def test_an_entry_point_adds_a_target(tmp_path):
    install(
        tmp_path, "mine", "mine", entry_points="[pixelproof.frameworks]\nmine = mine.suite:TARGET\n"
    )
    write(
        tmp_path / "copy" / "mine" / "suite.py",
        "import dataclasses\nfrom pixelproof.frameworks.reference import TARGET as T\n"
        "TARGET = dataclasses.replace(T, name='mine', module='mine', surfaces=T.surfaces[:1])",
    )
    ran = pixelproof(tmp_path, "run", "-k", "control")
    assert ran.code == 0, ran
    assert ran.out.startswith("PASS mine 1 on ")


def test_we_register_no_plugin_with_the_hosts_pytest_or_hypothesis():
    project = parse_toml((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert "entry-points" not in project


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_advisory_limit_states_the_kinds_that_it_excuses(name):
    limits = [each for surface in load_target(name).surfaces for each in surface.limits]
    assert not [each for each in (*limits, *COMMON_LIMITS) if each.advisory and not each.kinds]
