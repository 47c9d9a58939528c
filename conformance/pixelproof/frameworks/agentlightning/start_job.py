"""Agent Lightning's trainer, with its server, proxy and controller. Only a job imports this."""

import asyncio
import json
import shutil
import threading
from typing import Any

from pixelproof.frameworks.verl.stand_ins import device
from pixelproof.simulator import engine_loaders, vllm_package
from pixelproof.simulator.job_process import import_ahead, installing_stand_ins

with installing_stand_ins():
    engine_loaders.loader_of()  # from the real vLLM, if that is installed
    vllm_package.install()
    device.install()

from agentlightning.client import AgentLightningAsyncClient
from agentlightning.controller.local_reconciler import LocalReconciler
from agentlightning.verl.entrypoint import run_ppo
from hydra import compose, initialize_config_module

from pixelproof import RowInput, chat
from pixelproof.frameworks.agentlightning.own_server import KEY, start_server
from pixelproof.frameworks.agentlightning.stand_ins import agent
from pixelproof.frameworks.agentlightning.stand_ins.grader import start_grader
from pixelproof.frameworks.verl.config import configured
from pixelproof.frameworks.verl.job_settings import (
    IMPORTED_LATE,
    RL_OVERRIDES,
    VLLM_WRAPPER,
    rl_settings,
)
from pixelproof.simulator.answers import SCRIPT
from pixelproof.simulator.ray_node import set_gpus
from pixelproof.simulator.trainer_call import Launch

import_ahead(
    *IMPORTED_LATE,
    *VLLM_WRAPPER,
    "agentlightning.verl.trainer",
    "agentlightning.server.app",
    "uvicorn",
)


def _config(package: str, name: str, *overrides: str) -> Any:
    with initialize_config_module(package, version_base=None):
        return compose(name, list(overrides))


TRAINER = _config(
    "agentlightning.verl",
    "config",
    *RL_OVERRIDES,
    f"agentlightning.agl_key={KEY}",
    "agentlightning.trace_aggregator.level=transition",  # the other level refuses images
    "agentlightning.local.agent_class=scripted_agent.Agent",
    "+agentlightning.local.env_map.TASK=input",
    "+actor_rollout_ref.rollout.engine_kwargs.vllm.allowed_local_media_path=/",  # for file URIs
)
SERVER = _config("agentlightning.config", "server", f"key={KEY}")
CONTROLLER = _config(
    "agentlightning.config",
    "controller",
    "runner_type=local",
    f"agl_server.key={KEY}",
    "local_runner.maximum_size=3",
    "local_runner.poll_interval=0.1",
)


async def _control(url: str) -> None:
    """Start an agent for each rollout. The controller's own `main` needs the main thread."""
    async with AgentLightningAsyncClient(base_url=url, key=KEY) as client:
        await LocalReconciler(client, configured(CONTROLLER, {"agl_server.url": url})).run()


def train(launch: Launch) -> None:
    grader = start_grader()
    url = start_server(configured(SERVER, {"default_proxy.model_name": launch.model}))
    shutil.copy(agent.__file__, "scripted_agent.py")
    threading.Thread(target=asyncio.run, args=[_control(url)], daemon=True).start()

    def task(row: RowInput) -> dict[str, Any]:
        messages = chat(row, lambda image: {"type": "image_url", "image_url": {"url": image.value}})
        return {
            "row": row.id,
            "truth": row.reward,
            "messages": json.dumps(messages),
            "grader": grader,
        }

    training = [task(row) for row in launch.job.rows if not row.validation]
    validation = [task(row) for row in launch.job.rows if row.validation]
    config = configured(TRAINER, rl_settings(launch) | {"agentlightning.agl_base_url": url})
    SCRIPT.start(launch.job, launch.processor)
    set_gpus(launch.job.training.ranks)
    run_ppo(config, training, validation or training)  # it insists on validation rows
