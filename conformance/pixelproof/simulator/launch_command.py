"""Compose a job's configuration with Hydra, as its launch command would."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pixelproof.api.errors import CANNOT_RUN, NO_SUCH_SETTING, StandInError
from pixelproof.api.overrides import followed_by, values_of

Compose = Callable[..., Any]  # takes the overrides, and may keep what it returns


def configured(config: Any, settings: Mapping[str, Any]) -> Any:
    """Return a copy with other values for these dotted keys."""
    from omegaconf import OmegaConf

    config = copy.deepcopy(config)
    for key, value in settings.items():
        OmegaConf.update(config, key, value)
    return config


def job_config(
    compose: Compose, forced: Sequence[str], settings: Mapping[str, Any], overrides: Sequence[str]
) -> Any:
    """Return the configuration with what every job needs, its own settings, and its overrides."""
    from hydra.errors import HydraException

    try:
        config = compose(*followed_by(forced, overrides))
    except HydraException as error:
        keys = [key for key in values_of(overrides) if f"'{key}'" in str(error)]
        if keys and "Could not override" in str(error):
            raise StandInError(
                f"{NO_SUCH_SETTING}{keys[0]}; a new key takes a + in front"
            ) from None
        if not overrides:
            raise
        compose(*forced)  # if this raises too, the overrides are not to blame
        problem = " ".join(str(error).split())
        raise StandInError(f"{CANNOT_RUN}{' '.join(overrides)}: {problem}") from None
    overridden = values_of(overrides)
    return configured(config, {key: settings[key] for key in settings if key not in overridden})
