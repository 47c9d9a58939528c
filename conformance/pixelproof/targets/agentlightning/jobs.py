"""Agent Lightning's trainer, with its server, proxy and controller. Only a job imports this."""

import asyncio
import json
import shutil
import threading
from typing import Any

from pixelproof.stand_ins import verl_device
from pixelproof.taps.process import import_ahead, installing_stand_ins

with installing_stand_ins():
    verl_device.install()

from agentlightning.client import AgentLightningAsyncClient
from agentlightning.controller.local_reconciler import LocalReconciler
from agentlightning.verl.entrypoint import run_ppo
from hydra import compose, initialize_config_module

from pixelproof import RowInput, chat
from pixelproof.stand_ins import agent, chat_server, engines, verl_engine
from pixelproof.stand_ins.answers import SCRIPT
from pixelproof.taps.calls import Launch
from pixelproof.targets.agentlightning.server import KEY, start_server
from pixelproof.targets.verl.config import configured
from pixelproof.targets.verl.job_config import IMPORTED_LATE, RL_OVERRIDES, rl_settings

with installing_stand_ins():
    verl_engine.install()
    engines.loader_of()
import_ahead(*IMPORTED_LATE, "agentlightning.verl.trainer", "agentlightning.server.app", "uvicorn")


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
    engine = verl_engine.Replica.address = chat_server.start_server(launch.processor)
    url = start_server(configured(SERVER, {"default_proxy.model_name": launch.model}))
    shutil.copy(agent.__file__, "scripted_agent.py")
    threading.Thread(target=asyncio.run, args=[_control(url)], daemon=True).start()

    def task(row: RowInput) -> dict[str, Any]:
        messages = chat(row, lambda image: {"type": "image_url", "image_url": {"url": image.value}})
        grader = f"http://{engine}{chat_server.GRADER}"
        return {
            "row": row.id,
            "truth": row.reward,
            "messages": json.dumps(messages),
            "grader": grader,
        }

    training = [task(row) for row in launch.job.rows if not row.validation]
    validation = [task(row) for row in launch.job.rows if row.validation]
    config = configured(TRAINER, rl_settings(launch) | {"agentlightning.agl_base_url": url})
    SCRIPT.start(launch.job)
    run_ppo(config, training, validation or training)  # it insists on validation rows
