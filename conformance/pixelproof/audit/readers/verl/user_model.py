"""The tokenizer and processor of a user's job, or a stand-in of the same family."""

import os
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pixelproof import QWEN2_5_VL, QWEN3_VL, Flaw
from pixelproof.api.data_format import STAND_IN

_DEFAULT = "Qwen2.5-VL", QWEN2_5_VL
_FAMILIES = {
    r"qwen3[._]5": ("Qwen3.5", replace(QWEN3_VL, model_type="qwen3_5")),
    r"qwen-?3.*vl": ("Qwen3-VL", QWEN3_VL),
    r"qwen-?2.*vl": _DEFAULT,
}


class UserModel(NamedTuple):
    name: str  # for the report
    folder: str
    tokenizer: Any
    processor: Any  # None if VERL has none for the model
    is_stand_in: bool
    refusal: Flaw | None
    is_known: bool  # whether the job's model is of this family, or that is only assumed


def load_model(chosen: str, launched: str, **options: bool) -> UserModel:
    """Load what `--processor` has chosen, or else the model of the launch command."""
    from verl.utils import hf_processor, hf_tokenizer

    name = chosen or launched
    is_stand_in, family = name in ("", STAND_IN), None
    folder = os.path.expanduser(name)  # noqa: PTH111 - it may be a name, with a slash to keep
    if is_stand_in:
        family = _family_of(launched)
        title, stand_in = family or _DEFAULT
        name, folder = f"a stand-in for {title}", stand_in.folder()
    tokenizer = hf_tokenizer(folder, **options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        processor = hf_processor(folder, **options)
    refusal = None if processor else _refusal([str(warning.message) for warning in caught])
    is_known = bool(family) or not is_stand_in
    return UserModel(name, folder, tokenizer, processor, is_stand_in, refusal, is_known)


def _family_of(model: str) -> Any:
    """Tell the family by the model's configuration if that is here, or else by its name."""
    config = Path(model, "config.json").expanduser()
    text = config.read_text(encoding="utf-8") if model and config.is_file() else ""
    kind = re.search(r'"architectures":\s*\[\s*"(\w+)', text)
    words = [kind[1]] if kind else reversed(model.split("/"))
    found = (f for word in words for name, f in _FAMILIES.items() if re.search(name, word, re.I))
    return next(found, None)


def _refusal(said: list[str]) -> Flaw:
    """VERL only warns when it has no processor. Raise if this machine may be the reason."""
    failures = [line for line in said if line.startswith("Failed to create processor")]
    reason = re.search(r"Unsupported processor type: \w+", " ".join(failures))
    if failures and not reason:
        raise RuntimeError(failures[0])
    why = reason[0] if reason else "the model takes only text"
    return Flaw(f"VERL can read no image with this model: {why}", "Train a model that it supports.")
