"""Ask VERL about a launch command as the user wrote it. Only a job's process imports this."""

from contextlib import suppress
from math import prod
from typing import Any

from verl.trainer.ppo import core_algos
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.utils.config import omega_conf_to_dataclass, validate_config
from verl.utils.dataset.rl_dataset import get_dataset_class
from verl.utils.import_utils import import_external_libs
from verl.utils.tracking import Tracking
from verl.workers.rollout.replica import RolloutReplicaRegistry

from pixelproof.audit.readers.verl.launch import setting

_ACTOR, _ROLLOUT = "actor_rollout_ref.actor", "actor_rollout_ref.rollout"
# The sizes that each make one group of GPUs. Only a worker with a GPU would check them.
_ENGINE = [
    f"{_ROLLOUT}.{axis}_parallel_size" for axis in ("tensor_model", "data", "pipeline_model")
]
_GROUPS = (
    [f"{_ACTOR}.ulysses_sequence_parallel_size"],
    [f"{_ACTOR}.fsdp_config.ulysses_sequence_parallel_size"],
    [f"{_ACTOR}.megatron.{a}_parallel_size" for a in ("tensor_model", "pipeline_model", "context")],
)


def check_names(config: Any) -> None:
    """Look each name up in its registry, after the user's code has had the chance to add to it."""
    import_external_libs(setting(config, "actor_rollout_ref.model.external_lib"))
    get_dataset_class(config.data)
    core_algos.get_adv_estimator_fn(config.algorithm.adv_estimator)
    core_algos.get_policy_loss_fn(setting(config, f"{_ACTOR}.policy_loss.loss_mode"))
    if setting(config, "trainer.use_v1"):
        from verl.trainer.ppo.v1 import get_trainer_cls

        get_trainer_cls(config.trainer.v1.trainer_mode)
    engine, loggers = setting(config, f"{_ROLLOUT}.name"), config.trainer.logger
    if engine and engine not in RolloutReplicaRegistry._registry:  # a known one would be imported
        RolloutReplicaRegistry.get(engine)
    for logger in [loggers] if isinstance(loggers, str) else loggers or ():
        if logger not in (*Tracking.supported_backend, "tracking"):  # a known one would be started
            Tracking("", "", logger)


def check_sizes(config: Any) -> None:
    with suppress(ImportError):  # of an engine
        validate_config(config, need_reference_policy(config), need_critic(config))
    omega_conf_to_dataclass(config.actor_rollout_ref.rollout)
    gpus = config.trainer.nnodes * config.trainer.n_gpus_per_node
    has_own_gpus = setting(config, f"{_ROLLOUT}.nnodes")
    for keys in _GROUPS if has_own_gpus else (_ENGINE, *_GROUPS):
        sizes = {key: size for key in keys if (size := setting(config, key) or 1) > 1}
        if gpus % prod(sizes.values()):
            named = " times ".join(f"{key}={size}" for key, size in sizes.items())
            raise ValueError(f"the number of GPUs, {gpus}, is not divisible by {named}")
