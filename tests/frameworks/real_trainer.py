"""VERL's RL trainer under a launch command. Only a job's process imports this."""

from types import SimpleNamespace

from pixelproof import Training
from pixelproof.stand_ins.answers import SCRIPT
from pixelproof.targets.verl import jobs

STORAGE = "++transfer_queue.backend.SimpleStorage.num_data_storage_units=2"


def train(words):
    SCRIPT.start(SimpleNamespace(training=Training(), rows=[]), None)
    jobs.main_ppo.main(jobs.trainer_config("ppo_trainer", *jobs.RL_OVERRIDES, STORAGE, *words))
