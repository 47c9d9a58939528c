"""Changes that leave each defect as it is must leave the run green."""

import subprocess
import sys

import pytest

from tests.support import ROOT, edit_copy, run

pytestmark = pytest.mark.on("verl", "==0.9.1")
DATASETS = "process-image or verl-rlhf or verl-sft-verl"
NAMES = "sweep_names and (process-image or rlhf-filter)"
WITNESSES = "-k", f"(test_witness and ({DATASETS})) or ({NAMES})"


def test_a_renamed_function_and_a_reworded_assertion(tmp_path, target):
    edit_copy(tmp_path, "verl", "utils/dataset/vision_utils.py", "Cannot have both", "Choose from")
    for name in ("rl_dataset.py", "multiturn_sft_dataset.py"):
        file = tmp_path / "copy" / "verl" / "utils" / "dataset" / name
        file.write_bytes(file.read_bytes().replace(b"_build_messages", b"_expand_marks"))
    ran = run(tmp_path, *WITNESSES, target=target)
    assert (ran.code, ran.run["masked"]) == (0, []), ran
    assert {"verl-bytes-beside-paths", "verl-lone-jsonl-line"} <= ran.known


def test_a_pillow_that_spells_paths_in_another_way(tmp_path, target):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "copy"]
    subprocess.run([*install, "pillow==11.0.0"], check=True)
    ran = run(tmp_path, *WITNESSES, target=target)
    assert (ran.code, ran.run["masked"]) == (0, []), ran


def test_the_known_file_that_the_first_release_wrote(tmp_path, target):
    known = ROOT / "tests" / "format-1" / "verl-known.toml"
    # On the surfaces of that release: the newer ones find defects that it could not list.
    ran = run(tmp_path, "-k", f"test_witness or ({NAMES})", "--known", known, target=target)
    assert (ran.code, len(ran.known)) == (0, 17), ran
