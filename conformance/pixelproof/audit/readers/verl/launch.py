"""A user's launch command, composed with VERL's own defaults by Hydra."""

import copy
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pixelproof.api.data_format import JobOptions
from pixelproof.api.secrets import is_secret_name
from pixelproof.frameworks.verl.config import config_folder, trainer_config


@dataclass(frozen=True)
class Launcher:
    """A trainer's configuration file, and its names for what an audit needs."""

    config_name: str
    prompt_key: str
    limit_key: str
    model_key: str  # of the section with the model's settings


RL = Launcher("ppo_trainer", "prompt_key", "max_prompt_length", "actor_rollout_ref.model")
SFT = Launcher("sft_trainer_engine", "messages_key", "max_length", "model")
_FURTHER_FILES = (
    "actor_rollout_ref.rollout.multi_turn.tool_config_path",
    "actor_rollout_ref.rollout.agent.agent_loop_config_path",
)


def is_variable(word: str) -> bool:
    """Whether a word of the launch command sets an environment variable, which Hydra never sees."""
    return bool(re.match(r"[A-Z_][A-Z0-9_]*=", word))


@cache
def _composed(trainer: Launcher, file: str, words: tuple[str, ...]) -> Any:
    from hydra import compose, initialize_config_dir
    from omegaconf import OmegaConf

    overrides = [word for word in words if not is_variable(word)]
    if not file:
        return trainer_config(trainer.config_name, *overrides)
    if not Path(file).is_file():  # one of VERL's own, by its name
        return trainer_config(Path(file).stem, *overrides)
    # The copy names VERL's folder, which a file would otherwise have to find by a relative path.
    own = OmegaConf.to_container(OmegaConf.create(Path(file).read_text(encoding="utf-8-sig")))
    folders = [config_folder(), Path(file).absolute().parent]
    search = [f"file://{path}" for path in folders] + own.get("hydra", {}).get("searchpath", [])
    own = {"defaults": [trainer.config_name, "_self_"], **own, "hydra": {"searchpath": search}}
    with tempfile.TemporaryDirectory() as folder:
        OmegaConf.save(OmegaConf.create(own), Path(folder, "audited_job.yaml"))
        with initialize_config_dir(folder, version_base=None):
            return compose("audited_job", overrides)


def setting(config: Any, key: str) -> Any:
    """Return the value of a dotted key, or None if this release has none."""
    from omegaconf import OmegaConf

    return OmegaConf.select(config, key, throw_on_resolution_failure=False)


def job_config(trainer: Launcher, options: JobOptions) -> Any:
    """Return the job's whole configuration. Our flags override the launch command."""
    from omegaconf import OmegaConf

    config = _composed(trainer, options.config, options.overrides)
    flags = {
        trainer.prompt_key: options.prompt_column,
        "image_key": options.image_column,
        trainer.limit_key: options.max_prompt_length,
    }
    if trainer.prompt_key not in config.data:
        raise ValueError(f"{options.config} has no data.{trainer.prompt_key}")
    config = copy.deepcopy(config)
    for key, value in flags.items():
        if value:  # SFT has no image_key among its defaults, and reads one
            OmegaConf.update(config.data, key, value, force_add=True)
    return config


def data_settings(trainer: Launcher, options: JobOptions) -> dict[str, Any]:
    from omegaconf import OmegaConf

    return OmegaConf.to_container(job_config(trainer, options).data, resolve=True)


def given(trainer: Launcher, options: JobOptions, key: str) -> Any:
    """Return a setting if the user made it. VERL's defaults for paths are only examples."""
    from omegaconf import OmegaConf

    value = OmegaConf.select(_composed(trainer, options.config, options.overrides), key)
    is_named = any(override.lstrip("+").startswith(f"{key}=") for override in options.overrides)
    is_default = value == OmegaConf.select(trainer_config(trainer.config_name), key)
    return value if is_named or not is_default else None


def is_complete(trainer: Launcher, options: JobOptions) -> bool:
    """Whether the words are a whole launch command: no RL job starts without an engine's name."""
    return bool(given(trainer, options, "actor_rollout_ref.rollout.name"))


def launched_model(trainer: Launcher, options: JobOptions) -> str:
    """Name the model whose processor the launch command asks for, if any."""
    paths = (
        given(trainer, options, f"{trainer.model_key}.{k}") for k in ("tokenizer_path", "path")
    )
    return str(next(filter(None, paths), ""))


def _secrets(trainer: Launcher, options: JobOptions) -> Iterator[str]:
    """Yield as `key=value` each setting of the user's that has the name of a secret."""
    from omegaconf import OmegaConf

    config = _composed(trainer, options.config, options.overrides)
    defaults = dict(_leaves(OmegaConf.to_container(trainer_config(trainer.config_name))))
    for key, value in _leaves(OmegaConf.to_container(config)):
        if is_secret_name(key) and value != defaults.get(key):
            yield f"{key}={setting(config, key) if '${' in str(value) else value}"
    for file in filter(None, (setting(config, key) for key in _FURTHER_FILES)):
        with suppress(Exception):  # the rehearsal says what is wrong with it
            leaves = _leaves(OmegaConf.to_container(OmegaConf.load(file)))
            yield from (f"{key}={value}" for key, value in leaves if is_secret_name(key))


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield key, value
        return
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(item, f"{key}.{name}".lstrip("."))


def compose(trainer: Launcher, options: JobOptions) -> JobOptions:
    """Fill in the options from the launch command. Raise a ValueError if VERL refuses it."""
    from hydra.errors import OverrideParseException
    from omegaconf.errors import GrammarParseError

    def files(key: str) -> tuple[str, ...]:
        has_defaults = is_complete(trainer, options)  # the job will look for them too
        config = _composed(trainer, options.config, options.overrides)
        value = (setting(config, key) if has_defaults else given(trainer, options, key)) or ()
        return (value,) if isinstance(value, str) else tuple(map(str, value))

    try:
        data = data_settings(trainer, options)
        own = data.get("custom_cls") or {}
        return replace(
            options,
            prompt_column=data[trainer.prompt_key],
            image_column=data.get("image_key", ""),
            video_column=data.get("video_key", ""),
            processor=options.processor or launched_model(trainer, options),
            max_prompt_length=int(data[trainer.limit_key]),
            train_files=files("data.train_files"),
            validation_files=files("data.val_files"),
            dataset_class=f"{own['name']} in {own['path']}" if own.get("path") else "",
            secrets=tuple(_secrets(trainer, options)),
        )
    except Exception as error:  # Hydra, OmegaConf and YAML each have their own
        said = " ".join(str(error).strip().splitlines()[:2])
        if isinstance(error, OverrideParseException | GrammarParseError):
            # Their messages quote pieces of the value, which may be a secret.
            key = getattr(error, "override", None) or getattr(error, "full_key", None)
            said = f"cannot parse the value of {str(key or 'a setting').partition('=')[0]}"
        raise ValueError(f"{trainer.config_name}: {said}") from None
