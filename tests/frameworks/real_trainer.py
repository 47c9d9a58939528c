"""VERL's RL trainer under a launch command. It runs in a job's process."""

from types import SimpleNamespace

from pixelproof import Training
from pixelproof.frameworks.verl.config import trainer_config
from pixelproof.frameworks.verl.job_settings import rl_overrides
from pixelproof.simulator.answers import SCRIPT

STORAGE = "++transfer_queue.backend.SimpleStorage.num_data_storage_units=2"


def train(words):
    from verl.trainer import main_ppo

    SCRIPT.start(SimpleNamespace(training=Training(), rows=[], trainer=None), None)
    main_ppo.main(trainer_config("ppo_trainer", *rl_overrides(), STORAGE, *words))
