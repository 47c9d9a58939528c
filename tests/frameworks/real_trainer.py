"""VERL's RL trainer under a launch command. Only a job's process imports this."""

from types import SimpleNamespace

from pixelproof import Training
from pixelproof.frameworks.verl import start_job
from pixelproof.simulator.answers import SCRIPT

STORAGE = "++transfer_queue.backend.SimpleStorage.num_data_storage_units=2"


def train(words):
    SCRIPT.start(SimpleNamespace(training=Training(), rows=[]), None)
    start_job.main_ppo.main(
        start_job.trainer_config("ppo_trainer", *start_job.RL_OVERRIDES, STORAGE, *words)
    )
