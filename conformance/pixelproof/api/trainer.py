"""What a trainer declares, and what is seen of a row at each stage of its job."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from pixelproof.api.errors import CANNOT_RUN, check_choice
from pixelproof.api.overrides import values_of
from pixelproof.api.scenario import Training

# A forward pass has no gradients, as for old log-probs or a validation loss. An update has.
Stage = Literal["server", "resumed", "reward", "teacher", "forward", "update"]
STAGE_NAMES: dict[Stage, str] = {
    "server": "the inference server",
    "resumed": "the request that resumes an answer",
    "reward": "the reward",
    "teacher": "the teacher",
    "forward": "a forward pass",
    "update": "the update",
}
# The checks that an override can make meaningless.
Check = Literal["counts", "loss", "log-probs"]
CHECK_NAMES: dict[Check, str] = {
    "counts": "how often a row is served",
    "loss": "the loss",
    "log-probs": "the log-probs",
}
VAE = "the VAE"  # the receiver whose image a stand-in for a model that draws draws again
TAG = r"\[(\d{3})\] "  # starts each row's text in a job, so that the text says whose it is
SHARED_TAG = 999  # of the rows that only their image tells apart
_UNSET = Training(samples=1)


def tag_of(row: int) -> str:
    return f"[{row:03d}] "


def row_tagged_in(text: str) -> int | None:
    found = re.search(TAG, text)
    return int(found[1]) if found else None


@dataclass(frozen=True)
class Effect:
    """What some overrides mean for a job. One that has no Effect changes nothing for the laws."""

    pattern: str  # for the whole of `key=value`, in any case
    _: KW_ONLY
    takes: str = ""  # the field of `Training` that takes the value
    training: Mapping[str, Any] = field(default_factory=dict)  # the fields that it needs
    trainer: Mapping[str, Any] = field(default_factory=dict)  # how the trainer differs under it
    waives: tuple[Check, ...] = ()
    refusal: str = ""  # why we cannot run it


class Option(NamedTuple):
    """One way in which people configure a trainer. Generated jobs combine these."""

    overrides: tuple[str, ...]
    clashes: tuple[str, ...] = ()  # the features of a job that do not go with it


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """The stages that a trainer takes each row through, and what it leaves out by design.

    Every trainer may leave out the last short training batch of an epoch.
    """

    settings: tuple[str, ...]  # the fields of `Training` that it takes, beside `overrides`
    training: tuple[Stage, ...]  # without any, only its evaluation runs, on all rows
    validation: tuple[Stage, ...]
    jobs: tuple[str, ...]  # the standard jobs that each run gives it
    options: Mapping[str, Option] = field(default_factory=dict)  # by the feature of a job
    effects: tuple[Effect, ...] = ()
    filters: bool = False  # it drops overlong rows before it makes batches
    drops_short_mini_batch: bool = False
    pads_validation: bool = False  # it repeats rows until its workers or ranks divide a batch
    trains_each_turn: bool = False  # each answer of a rollout is a sample, and not just the last
    splits_samples: bool = False  # its ranks work on each sample together
    is_asynchronous: bool = False  # it trains on the rollouts that are ready, and interrupts others
    runs_ahead: bool = False  # it rolls out one batch more than it trains on

    def __post_init__(self) -> None:
        for name in self.settings:
            check_choice("a setting of a trainer", name, Training.__struct_fields__)

    def under(self, training: Training) -> "Trainer":
        """Return the trainer as a job's overrides make it."""
        changes = (effect.trainer.items() for effect, _, _ in self._effects_on(training))
        return dataclasses.replace(self, **dict(pair for pairs in changes for pair in pairs))

    def waived(self, training: Training) -> dict[Check, str]:
        """Return the checks that a job's overrides make meaningless, each with its reason."""
        return {
            check: f"with {key}={value}, we do not check {CHECK_NAMES[check]}"
            for effect, key, value in self._effects_on(training)
            for check in effect.waives
        }

    def refusal(self, training: Training) -> str:
        """Say which of a job's overrides we cannot run, if there is one."""
        for effect, key, value in self._effects_on(training):
            if effect.refusal:
                return f"{CANNOT_RUN}{key}={value}: {effect.refusal}"
            try:
                _with_effect(training, effect, value)
            except msgspec.ValidationError as error:
                return f"{CANNOT_RUN}{key}={value}: {error}"
        return ""

    def resolve(self, training: Training, rows: int, validation_rows: int) -> Training:
        """Return the settings for so many rows, with a number in place of each "all"."""
        unset = {*Training.__struct_fields__} - {*self.settings, "overrides"}
        training = replace(training, **{name: getattr(_UNSET, name) for name in unset})
        for effect, _, value in () if self.refusal(training) else self._effects_on(training):
            training = _with_effect(training, effect, value)
        batch = max(min(training.batch or rows, rows), 1)
        steps = rows // batch * training.epochs
        return replace(
            training,
            batch=batch,
            mini_batch=min(training.mini_batch or batch, batch),
            validation_batch=training.validation_batch or max(validation_rows, 1),
            stops=tuple(sorted({stop for stop in training.stops if stop < steps})),
        )

    def _effects_on(self, training: Training) -> Iterator[tuple[Effect, str, str]]:
        for key, value in values_of(training.overrides).items():
            for effect in self.effects:
                if re.fullmatch(effect.pattern, f"{key}={value}", re.IGNORECASE | re.DOTALL):
                    yield effect, key, value


def _with_effect(training: Training, effect: Effect, value: str) -> Training:
    taken = {effect.takes: value} if effect.takes else {}
    return msgspec.convert({**asdict(training), **effect.training, **taken}, Training, strict=False)


class Visit(NamedTuple):
    """One sample of a row, at one stage of a job."""

    stage: Stage
    answer: str = ""  # the model's last message, if it has given one yet
    sample: int = 0  # which of the row's samples it is; their tools reply with other images
    replies: int | None = None  # of tools so far, if the answer calls for another one
    sees_images: bool = True
    score: float | None = None  # that the reward gave
    # The rest is known only in the model.
    rank: int | None = None
    misplaced: int = 0  # placeholders that did not get their own part of the encoder's output
    log_probs: Any = None  # of the last tokens, or of all but the first
    alone: Any = None  # the same from the unpatched model, given this sample alone
    weights: Any = None  # in an update: how hard the loss pushes each token of the answer up

    @property
    def place(self) -> str:
        return STAGE_NAMES[self.stage] + ("" if self.rank is None else f" on rank {self.rank}")
