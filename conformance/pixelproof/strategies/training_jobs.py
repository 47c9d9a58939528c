"""Training jobs: rows in a training and a validation file, with the trainer's settings."""

from collections.abc import Collection
from itertools import islice, repeat
from random import Random
from typing import Literal, get_args

from hypothesis import strategies as st
from msgspec.structs import replace

from pixelproof.api.filesystem import is_undecodable
from pixelproof.api.scenario import PLAIN, Clip, Picture, Row, Scenario, Training
from pixelproof.api.surface import Surface
from pixelproof.staging.resizes import token_count
from pixelproof.strategies.aspects import Aspect
from pixelproof.strategies.choices import Choose, seeded_by, strategy_of
from pixelproof.strategies.random_clips import frame_sizes
from pixelproof.strategies.random_images import DAMAGES, SIZE_CLASSES
from pixelproof.strategies.random_rows import choose_rows

Feature = Literal[
    # Of the settings
    "two-ranks",
    "steps",  # two batches, and a row that is left over
    "mini-batches",
    "uneven",  # a batch that neither the mini-batch nor the workers divide
    "static",
    "uneven-micro-batches",
    "padded",
    "passes",
    "epochs",
    "reference",
    "validation",
    "short-validation",
    "validation-samples",
    # Of the rows
    "sizes",
    "names",
    "texts",
    "same-text",
    "messages",
    "many-images",
    "text-only",
    "tools",
    "clips",
    "equal-lengths",
    "broken-row",
    "overlong-row",
]
_ASPECTS: tuple[Aspect, ...] = ("names", "texts", "messages", "many-images", "text-only", "tools")
_SIZES = SIZE_CLASSES["on-grid"] + SIZE_CLASSES["off-grid"]
# A job takes seconds, so each has many features. Those that a known defect of some trainer ends in
# a crash have a job to themselves.
STANDARD_JOBS: dict[str, tuple[Feature, ...]] = {
    "steps": (
        *("two-ranks", "steps", "mini-batches", "short-validation"),
        *("sizes", "names", "texts", "messages", "many-images", "tools"),
    ),
    "static": (
        *("two-ranks", "static", "uneven-micro-batches", "padded", "passes", "reference"),
        *("validation", "validation-samples", "sizes", "same-text"),
    ),
    "media": ("clips", "text-only", "many-images", "sizes", "epochs"),
    "media-ranks": ("two-ranks", "clips", "static", "padded", "sizes"),
    "uneven": (
        "two-ranks",
        "uneven",
        "static",
        "short-validation",
        "validation-samples",
        "same-text",
    ),
    "equal-lengths": ("two-ranks", "equal-lengths"),
    "bad-rows": ("two-ranks", "sizes", "broken-row", "overlong-row"),
}


def standard_job(name: str, surface: Surface) -> Scenario:
    """Return one of the jobs that are the same in every run."""
    return _choose_job(Random(name).choice, surface, STANDARD_JOBS[name])


def jobs(surface: Surface) -> st.SearchStrategy[Scenario]:
    """Draw a job for a trainer surface, with about a third of all features."""

    def choose_job(choose: Choose) -> Scenario:
        features = [feature for feature in get_args(Feature) if choose((False, False, True))]
        return _choose_job(seeded_by(choose), surface, features)

    return strategy_of(choose_job)


def _choose_job(choose: Choose, surface: Surface, features: Collection[Feature]) -> Scenario:
    refused = {limit.when for limit in surface.limits if not limit.versions}
    refused |= {"sizes"} if "mixed-sizes" in refused else set()
    refused |= {"messages", "tools"} - set(surface.chat)
    refused |= set() if surface.video else {"clips"}
    refused |= set() if surface.overlong else {"overlong-row"}
    features = [feature for feature in features if feature not in refused]
    training = _choose_settings(choose, surface, features)
    count = 2 * training.batch + 1 if "steps" in features else training.batch
    validation = 5 if "short-validation" in features else 4 if "validation" in features else 0
    rows = _choose_rows(choose, surface, features, count + validation)
    if "overlong-row" in features:  # the first row's length sets the limit
        rows[:count] = sorted(rows[:count], key=lambda row: -token_count(row, surface))
    if "broken-row" in features:
        form = next((image.form for row in rows for image in row.images), PLAIN)
        rows.insert(count // 2, Row(images=(Picture(form=form, damage=choose(DAMAGES[1:])),)))
        count += 1
    rows[count:] = (replace(row, validation=True) for row in rows[count:])
    if "steps" not in features:  # one batch of whatever rows are left
        training = replace(training, batch=0)
    again = "limit-below" if "overlong-row" in features else ""
    return Scenario(rows=tuple(rows), training=training, again=again)


def _choose_settings(choose: Choose, surface: Surface, features: Collection[Feature]) -> Training:
    assert surface.trainer
    is_uneven = "uneven" in features and "mini_batch" in surface.trainer.settings
    # Where a short mini-batch is dropped, a row that is lost for any reason takes others along.
    may_lose = surface.trainer.drops_short_mini_batch and {"names", "broken-row", "overlong-row"}
    is_row_by_row = may_lose and not may_lose.isdisjoint(features)
    is_odd = is_uneven or is_row_by_row
    micro_batch = 3 if "uneven-micro-batches" in features else 1 if is_odd else 2
    return Training(
        batch=3 if is_uneven else 4,
        mini_batch=1 if is_row_by_row else 2 if is_uneven or "mini-batches" in features else 0,
        micro_batch=micro_batch if "static" in features else 0,
        validation_batch=2 if "short-validation" in features else choose((0, 2)),
        samples=2 if is_odd or "static" in features else choose((2, 2, 3)),
        validation_samples=2 if "validation-samples" in features else 1,
        ranks=2 if "two-ranks" in features else 1,
        workers=4 if is_uneven else 2,
        epochs=2 if "epochs" in features else 1,
        passes=2 if "passes" in features else 1,
        packed="padded" not in features,
        reference="reference" in features,
        equal_answers="equal-lengths" in features,
        same_text="same-text" in features,
    )


def _choose_rows(
    choose: Choose, surface: Surface, features: Collection[Feature], count: int
) -> list[Row]:
    if "equal-lengths" in features:
        return list(choose_rows(choose, count, surface.forms[:1], (), [choose(_SIZES)]))
    form = surface.forms[0] if "names" in features else choose(surface.forms)
    vary = [aspect for aspect in _ASPECTS if aspect in features]
    sizes = _SIZES if "sizes" in features else [choose(_SIZES)]
    # A data file cannot hold a name that is not UTF-8, and the settings count on every row.
    drawn = (choose_rows(choose, 1, (form,), vary, sizes)[0] for _ in repeat(None))
    storable = (
        row for row in drawn if not any(is_undecodable(p.folder + p.name) for p in row.images)
    )
    rows = list(islice(storable, count))
    if surface.video and "clips" in features:
        for at in range(1, count, 2):
            clip = Clip(size=choose(frame_sizes(surface.video)[:3]))
            rows[at] = Row(images=rows[at].images[:1] if at % 4 == 3 else (), clips=(clip,))
    return [replace(row, blank="empty") for row in rows]
