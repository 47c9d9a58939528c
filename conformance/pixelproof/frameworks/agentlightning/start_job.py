"""Where Agent Lightning's job is started: `run_ppo`, with its server, proxy and controller."""

import asyncio
import json
import shutil
import threading
from functools import cache, partial
from typing import Any

from pixelproof import RowInput, chat
from pixelproof.frameworks.agentlightning.own_server import KEY, start_server
from pixelproof.frameworks.agentlightning.stand_ins import agent
from pixelproof.frameworks.agentlightning.stand_ins.grader import start_grader
from pixelproof.frameworks.verl.job_settings import (
    IMPORTED_LATE,
    VLLM_WRAPPER,
    rl_overrides,
    rl_settings,
)
from pixelproof.simulator.engine_loaders import loader_of
from pixelproof.simulator.job_process import import_ahead, installing_stand_ins
from pixelproof.simulator.launch_command import configured, job_config
from pixelproof.simulator.trainer_call import Launch

_TRAINER = "agentlightning.verl", "config"
_FORCED = (
    *rl_overrides(),
    f"agentlightning.agl_key={KEY}",
    "agentlightning.trace_aggregator.level=transition",  # the other level refuses images
    "agentlightning.local.agent_class=scripted_agent.Agent",
    "+agentlightning.local.env_map.TASK=input",
    "+actor_rollout_ref.rollout.engine_kwargs.vllm.allowed_local_media_path=/",  # for file URIs
)
_SERVER = "agentlightning.config", "server", f"key={KEY}"
_CONTROLLER = (
    "agentlightning.config",
    "controller",
    "runner_type=local",
    f"agl_server.key={KEY}",
    "local_runner.maximum_size=3",
    "local_runner.poll_interval=0.1",
)


def load() -> None:
    """Import the trainer and compose its configurations, so that no job has to."""
    with installing_stand_ins():
        from pixelproof.frameworks.verl.stand_ins import device
        from pixelproof.simulator import vllm_package

        loader_of()  # from the real vLLM, if that is installed
        vllm_package.install()
        device.install()
    from agentlightning.controller import local_reconciler  # noqa: F401
    from agentlightning.verl import entrypoint  # noqa: F401

    late = "agentlightning.verl.trainer", "agentlightning.server.app", "uvicorn"
    import_ahead(*IMPORTED_LATE, *VLLM_WRAPPER, *late)
    for command in ((*_TRAINER, *_FORCED), _SERVER, _CONTROLLER):
        _config(*command)


@cache
def _config(package: str, name: str, *overrides: str) -> Any:
    from hydra import compose, initialize_config_module

    with initialize_config_module(package, version_base=None):
        return compose(name, list(overrides))


async def _control(url: str) -> None:
    """Start an agent for each rollout. The controller's own `main` needs the main thread."""
    from agentlightning.client import AgentLightningAsyncClient
    from agentlightning.controller.local_reconciler import LocalReconciler

    config = configured(_config(*_CONTROLLER), {"agl_server.url": url})
    async with AgentLightningAsyncClient(base_url=url, key=KEY) as client:
        await LocalReconciler(client, config).run()


def train(launch: Launch) -> None:
    from agentlightning.verl.entrypoint import run_ppo

    grader = start_grader()
    url = start_server(configured(_config(*_SERVER), {"default_proxy.model_name": launch.model}))
    shutil.copy(agent.__file__, "scripted_agent.py")
    threading.Thread(target=asyncio.run, args=[_control(url)], daemon=True).start()

    def task(row: RowInput) -> dict[str, Any]:
        messages = chat(row, lambda image: {"type": "image_url", "image_url": {"url": image.value}})
        return {
            "row": row.id,
            "truth": row.reward,
            "messages": json.dumps([message for message in messages if message["role"] != "tool"]),
            "has_tool": messages[-1]["role"] == "tool",
            "grader": grader,
        }

    training = [task(row) for row in launch.job.rows if not row.validation]
    validation = [task(row) for row in launch.job.rows if row.validation]
    settings = rl_settings(launch) | {"agentlightning.agl_base_url": url}
    overrides = launch.job.training.overrides
    config = job_config(partial(_config, *_TRAINER), _FORCED, settings, overrides)
    run_ppo(config, training, validation or training)  # it insists on validation rows
