"""python -m benchmarks.reach TARGET: which branches of its image-handling code `ci` reaches.

The worker is killed at the end of a run, so this wraps the target in one that measures with
coverage.py, and saves after each call.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import coverage

from pixelproof.frameworks import load_target

# For each target: its files, and in each the functions that pictures and their tokens pass through.
FUNCTIONS = {
    "verl": {
        "qwen_vl_utils/vision_process.py": [
            "smart_resize",
            "to_rgb",
            "fetch_image",
            "smart_nframes",
            "_read_video_decord",
            "fetch_video",
            "extract_vision_info",
            "process_vision_info",
        ],
        "verl/utils/dataset/vision_utils.py": ["process_image", "process_video"],
        "verl/utils/dataset/rl_dataset.py": [
            "collate_fn",
            "doc2len",
            "_build_messages",
            "__getitem__",
            "_process_multi_modal_info",
        ],
        "verl/utils/dataset/multiturn_sft_dataset.py": [
            "_process_single_message",
            "_build_messages",
            "__getitem__",
        ],
        "verl/utils/dataset/dataset_utils.py": ["collate_variable_batch"],
        "verl/experimental/agent_loop/agent_loop.py": [
            "process_multi_modal_info",
            "ct_build_initial_tokens",
            "_cap_text_prompt_length",
            "_compute_multi_modal_inputs",
            "_compute_position_ids",
            "_postprocess",
        ],
        "verl/experimental/agent_loop/tool_agent_loop.py": [
            "run",
            "_handle_processing_tools_state",
        ],
    },
    "agentlightning": {
        "agentlightning/verl/rollout_adapter.py": [
            "_is_mrope_processor",
            "_load_pil_image",
            "_build_multi_modal_inputs",
            "_compute_mrope_position_ids",
            "_build_mm_token_type_ids",
            "append_training_row",
        ],
        "agentlightning/verl/agl_rollout_manager.py": [
            "_to_native",
            "_extract_image_urls_from_messages",
            "_aligned_image_urls",
            "_build_completed_rollout",
        ],
    },
    "unirl": {
        "unirl/data/data_source.py": [
            "_load_condition_images",
            "_load_condition_videos",
            "_prompt_media_primitive",
            "_collate_text",
            "_prompt_examples_to_batch",
        ],
        "unirl/data/datasets.py": ["_resolve_media_uri", "_normalize_media_refs"],
        "unirl/train/sft/track_builder.py": ["_load_pil_image", "_load_pil_images"],
        "unirl/models/qwen3_omni/media.py": ["load_image_rgb"],
    },
}


def path_of(file):
    package, _, rest = file.partition("/")
    return Path(find_spec(package).origin).parent / rest


@cache
def measurement(target):
    files = [str(path_of(file)) for file in FUNCTIONS[target]]
    return coverage.Coverage(
        os.environ["REACH_DATA"], branch=True, include=files, config_file=False
    )


@cache
def start(target):
    measurement(target).start()


def measured(target, connect):
    call = connect()
    start(target)

    def saving(job):
        try:
            return list(call(job))
        finally:
            measurement(target).save()

    return saving


def __getattr__(name):
    """Give `--target benchmarks.reach:verl` the wrapped target of that name."""
    if name not in FUNCTIONS:
        raise AttributeError(name)
    target = load_target(name)
    surfaces = (replace(s, connect=partial(measured, name, s.connect)) for s in target.surfaces)
    return replace(target, surfaces=tuple(surfaces))


def report(target, folder):
    """Print each function's branches, with the source of the lines that lead to those missed."""
    measurement(target).load()
    measurement(target).json_report(outfile=str(folder / "report.json"))
    files = json.loads((folder / "report.json").read_bytes())["files"]
    by_path = {Path(name).resolve(): each["functions"] for name, each in files.items()}
    reached = total = 0
    for file, names in FUNCTIONS[target].items():
        source = path_of(file).read_text(encoding="utf-8").splitlines()
        for name, found in by_path[path_of(file).resolve()].items():
            if name.rpartition(".")[2] in names:
                counts = found["summary"]
                reached, total = (
                    reached + counts["covered_branches"],
                    total + counts["num_branches"],
                )
                print(f"{file} {name}: {counts['covered_branches']} of {counts['num_branches']}")
                for line in dict.fromkeys(line for line, _ in found["missing_branches"]):
                    print(f"    {line}: {source[line - 1].strip()}")
    print(f"{target}: {reached} of {total} branches, {reached / total:.0%}")


if __name__ == "__main__":
    name, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["REACH_DATA"] = str(Path(temporary, "data"))
        command = [sys.executable, "-m", "pixelproof", "run", f"--target=benchmarks.reach:{name}"]
        subprocess.run([*command, "--timeout=120", *options], check=True, stdout=subprocess.DEVNULL)
        report(name, Path(temporary))
