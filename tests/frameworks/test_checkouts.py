"""Checkouts of the real frameworks: other numbers, moved helpers, a host's file and a fix."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.faults.agentlightning import CORRECT
from tests.frameworks.fixes import decode_uris_by
from tests.support import edit_copy, execute, pixelproof, run, write
from tests.test_checkouts import compared, git, needs_git

CONTROLS = "--profile", "quick", "-k", "control or witness"


def left_out(ran):
    reasons = {each["name"]: each["left_out"] for each in ran.run["surfaces"]}
    return {name for name, reason in reasons.items() if reason and "quick" not in reason}


def rename(folder, package, old, new):
    for file in (folder / "copy" / package).rglob("*.py"):
        file.write_bytes(re.sub(rf"\b{old}\b".encode(), new.encode(), file.read_bytes()))


@pytest.mark.on("verl", "==0.6.1")
@pytest.mark.on("verl", "==0.7.0")
@pytest.mark.on("verl", "==0.7.1")
@pytest.mark.on("verl", "==0.8.0")
def test_main_just_after_a_release_bears_the_next_number(tmp_path, target, version):
    following = f"0.{int(version.split('.')[1]) + 1}.0.dev"
    edit_copy(tmp_path, "verl", "version/version", version, following)
    ran = run(tmp_path, *CONTROLS, target=target)
    assert (ran.code, ran.run["version"]) == (0, following), ran
    assert left_out(ran) >= {"multi-modal-info" if version < "0.8" else "rlhf-strings"}


@pytest.mark.on("verl", "==0.9.1")
def test_a_tag_that_still_says_dev_has_all_of_its_release(tmp_path, target):
    edit_copy(tmp_path, "verl", "version/version", "0.9.1", "0.9.0.dev")
    ran = run(tmp_path, *CONTROLS, target=target)
    assert (ran.code, left_out(ran)) == (0, set()), ran


@pytest.mark.on("verl", "==0.9.1")
def test_what_the_last_release_had_may_not_go(tmp_path, target):
    edit_copy(tmp_path, "verl", "version/version", "0.9.1", "0.10.0.dev")
    rename(tmp_path, "verl", "process_multi_modal_info", "gather_media")
    chosen = "-k", "control and (multi-modal-info or process-image)"
    ran = run(tmp_path, *chosen, target=target)
    assert (ran.code, ran.findings("new")) == (2, []), ran
    known = write(tmp_path / "known.toml", "\n".join(ran.run["errors"][0].splitlines()[-3:]))
    again = run(tmp_path, *chosen, "--known", known, target=target)
    assert (again.code, left_out(again)) == (0, {"multi-modal-info"}), again


@pytest.mark.on("agentlightning", "==1.0.2")
def test_main_keeps_the_number_of_the_release_before(tmp_path, target):
    edit_copy(tmp_path, "agentlightning", "__init__.py", '"1.0.2"', '"1.0.1"')
    write(
        tmp_path / "copy" / "agentlightning.egg-info" / "PKG-INFO",
        "Name: agentlightning\nVersion: 0.2.0\n",
    )
    ran = run(tmp_path, *CONTROLS, target=target)
    assert (ran.code, ran.run["version"], left_out(ran)) == (0, "1.0.1", set()), ran
    assert {"load-image", "batch-clip", "batch-qwen", "server-clip"} <= set(compared(ran))


@pytest.mark.parametrize(
    "helper",
    [
        pytest.param("_load_pil_image", marks=pytest.mark.on("agentlightning", "==1.0.2")),
        pytest.param("_load_pil_image", marks=pytest.mark.on("unirl", "==0.2.0")),
        pytest.param("_load_condition_images", marks=pytest.mark.on("unirl", "==0.2.0")),
    ],
)
def test_a_private_helper_is_renamed(tmp_path, target, helper):
    edit_copy(tmp_path, target, "__init__.py", "__version__", "__version__")
    rename(tmp_path, target, helper, "_renamed")
    ran = run(tmp_path, "-k", "control and (image or dataset) and not edit", target=target)
    assert (ran.code, "still reaches that code" in ran.out) == (0, True), ran


@pytest.mark.on("agentlightning", "==1.0.2")
def test_from_a_red_check_to_a_fix_that_cannot_come_undone(tmp_path, target):
    """This is the walk of the docs' page on CI."""
    host = 'format = 1\nextends = "bundled"\nfixed = ["agl-uri-escapes"]\n'
    chosen = "-k", "load-image or agl-uri-escapes", "--profile", "quick"
    known = "--known", write(tmp_path / "known.toml", host)
    test = write(tmp_path / "test_it.py", pixelproof(tmp_path, "repro", "agl-uri-escapes").out)
    pytest_it = [sys.executable, "-m", "pytest", test, "--basetemp", tmp_path / "t"]
    red = run(tmp_path, *chosen, *known, target=target)
    assert (red.code, "agl-uri-escapes is back" in red.out) == (1, True), red
    assert execute(tmp_path, pytest_it).code == 1
    (tmp_path / "result.json").rename(tmp_path / "before.json")

    decode_uris_by(tmp_path, CORRECT)
    assert run(tmp_path, *chosen, *known, target=target).code == 0
    assert execute(tmp_path, pytest_it).code == 0
    report = pixelproof(tmp_path, "report", "before.json", "result.json").out
    assert ("  fixed   " in report, "  broke   " in report) == (True, False), report


PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "unirl"
version = "0.0.1"
"""


def editable_install(folder, checkout):
    """Make an environment that holds the checkout, and behind it all that this one holds."""
    venv.create(folder)
    places = {"base": str(folder), "platbase": str(folder)}
    write(
        Path(sysconfig.get_path("purelib", vars=places), "~outer.pth"),
        sysconfig.get_path("purelib"),
    )
    python = Path(sysconfig.get_path("scripts", vars=places), Path(sys.executable).name)
    offline = "--no-deps", "--no-build-isolation", "--no-index", "--quiet"
    subprocess.run([python, "-m", "pip", "install", *offline, "-e", checkout], check=True)
    return python


@needs_git
@pytest.mark.on("unirl")
def test_an_editable_install_from_a_git_checkout(tmp_path, target, version):
    checkout = tmp_path / "checkout"
    source = Path(find_spec("unirl").origin).parent
    shutil.copytree(source, checkout / "unirl", ignore=shutil.ignore_patterns("__pycache__"))
    write(checkout / "pyproject.toml", PROJECT)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(checkout, *arguments)
    python = editable_install(tmp_path / "venv", checkout)
    command = [
        python,
        "-m",
        "pixelproof",
        "run",
        "--target",
        target,
        "-k",
        "control and not video",
        "--json",
        "result.json",
    ]
    ran = execute(tmp_path, command)
    # The jobs are tried on any checkout, and 0.1.0 does not have their settings yet.
    is_too_old = version == "0.1.0"
    assert (ran.code, ran.findings("new")) == (2 if is_too_old else 0, []), ran
    assert any("may be too old" in error for error in ran.run["errors"]) == is_too_old, ran
    assert (ran.run["version"], ran.run["path"]) == (version, str(checkout / "unirl"))
    assert (ran.run["commit"], ran.run["dirty"]) == (git(checkout, "rev-parse", "HEAD"), False)
    assert {"pillow", "torch"} <= set(ran.run["libraries"])


@pytest.mark.on("verl", "==0.9.1")
@pytest.mark.parametrize("name", ["John Smith", "job[1]", "x" * 58])
def test_an_odd_temporary_folder_gives_the_usual_verdict(tmp_path, target, name):
    (tmp_path / name).mkdir()
    chosen = "-k", "(control and (rlhf or fork)) or (rlhf-filter and sweep_names)"
    ran = run(tmp_path, *chosen, target=target, TMPDIR=str(tmp_path / name))
    assert ran.code == 0, ran
    assert {"rlhf", "rlhf-filter"} <= set(compared(ran))


@pytest.mark.on("verl", "==0.9.1")
def test_without_a_package_of_the_agent_loop_the_rest_still_runs(tmp_path, target):
    missing = "raise ModuleNotFoundError('No module named cachetools', name='cachetools')"
    write(tmp_path / "copy" / "cachetools.py", missing)
    ran = run(tmp_path, "-k", "control and (loop or rlhf)", target=target)
    assert (ran.code, ran.findings("new"), "rlhf" in compared(ran)) == (2, [], True), ran
    assert ran.out.endswith("; pip install cachetools\n"), ran


@pytest.mark.on("unirl", "==0.2.0")
def test_a_pipeline_or_scorer_that_takes_images_and_has_no_surface_is_named(tmp_path, target):
    edit_copy(tmp_path, "unirl", "models/wan21/pipeline.py", "", "")
    write(tmp_path / "copy/unirl/models/novel/pipeline.py", "isinstance(media, Images)")
    write(tmp_path / "copy/unirl/reward/local/fresh.py", "frames = request.videos")
    ran = run(tmp_path, "-k", "unirl-images] and control", target=target)
    assert (ran.code, left_out(ran)) == (0, {"unirl.models.novel", "unirl.reward.local.fresh"}), ran
    assert "LEFT OUT unirl.models.novel, unirl.reward.local.fresh: not checked" in ran.out
