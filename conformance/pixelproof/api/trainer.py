"""What a trainer declares, and what is seen of a row at each stage of its job."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from pixelproof.api.errors import check_choice
from pixelproof.api.scenario import Training

# A forward pass has no gradients, as for old log-probs or a validation loss. An update has.
Stage = Literal["server", "reward", "forward", "update"]
STAGE_NAMES: dict[Stage, str] = {
    "server": "the inference server",
    "reward": "the reward",
    "forward": "a forward pass",
    "update": "the update",
}
TAG = r"\[(\d{3})\] "  # starts each row's text in a job, so that the text says whose it is
SHARED_TAG = 999  # of the rows that only their image tells apart
_UNSET = Training(samples=1)


def tag_of(row: int) -> str:
    return f"[{row:03d}] "


def row_tagged_in(text: str) -> int | None:
    found = re.search(TAG, text)
    return int(found[1]) if found else None


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """The stages that a trainer takes each row through, and what it leaves out by design.

    Every trainer may leave out the last short training batch of an epoch.
    """

    settings: tuple[str, ...]  # the fields of `Training` that it takes
    training: tuple[Stage, ...]  # without any, only its evaluation runs, on all rows
    validation: tuple[Stage, ...]
    jobs: tuple[str, ...]  # the standard jobs that each run gives it
    filters: bool = False  # it drops overlong rows before it makes batches
    drops_short_mini_batch: bool = False
    pads_validation: bool = False  # it repeats rows until its workers or ranks divide a batch

    def __post_init__(self) -> None:
        for name in self.settings:
            check_choice("a setting of a trainer", name, Training.__struct_fields__)

    def resolve(self, training: Training, rows: int, validation_rows: int) -> Training:
        """Return the settings for so many rows, with a number in place of each "all"."""
        unset = (name for name in Training.__struct_fields__ if name not in self.settings)
        training = replace(training, **{name: getattr(_UNSET, name) for name in unset})
        batch = max(min(training.batch or rows, rows), 1)
        return replace(
            training,
            batch=batch,
            mini_batch=min(training.mini_batch or batch, batch),
            validation_batch=training.validation_batch or max(validation_rows, 1),
        )


class Visit(NamedTuple):
    """One sample of a row, at one stage of a job."""

    stage: Stage
    answer: str = ""  # the model's last message, if it has given one yet
    sample: int = 0  # which of the row's samples it is; their tools reply with other images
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
