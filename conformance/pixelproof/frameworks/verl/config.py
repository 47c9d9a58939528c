"""The trainers' own configuration, composed by Hydra from VERL's defaults."""

import json
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from pixelproof.simulator.answers import TOOL


def config_folder() -> Path:
    import verl

    return Path(verl.__file__).parent / "trainer" / "config"


@cache
def trainer_config(name: str, *overrides: str) -> Any:
    """Compose a trainer's configuration, as its launch command would. Do not change the result."""
    from hydra import compose, initialize_config_dir

    with initialize_config_dir(str(config_folder()), version_base=None):
        return compose(name, list(overrides))


@cache
def tool_file() -> str:
    """Write the configuration of the scripted tool, in VERL's own format."""
    rollout = {"type": "string", "description": "Its name."}
    parameters = {"type": "object", "properties": {"rollout": rollout}, "required": []}
    function = {"name": TOOL, "description": "Looks.", "parameters": parameters}
    tool = {
        "class_name": "pixelproof.frameworks.verl.stand_ins.tool.ScriptedTool",
        "config": {"type": "native"},
        "tool_schema": {"type": "function", "function": function},
    }
    file = Path(tempfile.mkdtemp(), "tools.yaml")
    file.write_text(json.dumps({"tools": [tool]}), encoding="utf-8")
    return str(file)


def ppo_config() -> Any:
    # The name of an engine is mandatory, and imports nothing. A filter with workers would start
    # processes for each dataset; the surface `data-loader` covers that.
    return trainer_config(
        "ppo_trainer",
        "actor_rollout_ref.rollout.name=vllm",
        "data.filter_overlong_prompts_workers=0",
    )
