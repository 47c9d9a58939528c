"""Training jobs: rows in a training and a validation file, with the trainer's settings."""

from collections.abc import Collection
from itertools import cycle, islice, product
from random import Random
from typing import Literal, get_args

from hypothesis import strategies as st
from msgspec.structs import replace

from pixelproof.api.filesystem import is_undecodable
from pixelproof.api.forms import FORMS
from pixelproof.api.overrides import followed_by
from pixelproof.api.scenario import PLAIN, Clip, Picture, Row, Scenario, Training
from pixelproof.api.scenario_parts import tool_images
from pixelproof.api.surface import Surface
from pixelproof.staging.resizes import token_count
from pixelproof.strategies.aspects import Aspect
from pixelproof.strategies.choices import Choose, seeded_by, strategy_of
from pixelproof.strategies.names import choose_name
from pixelproof.strategies.random_clips import COUNTS, frame_sizes, named_clip
from pixelproof.strategies.random_images import DAMAGES, SIZE_CLASSES
from pixelproof.strategies.random_rows import COLUMNS, IDLE_COLUMNS, choose_rows

Feature = Literal[
    # Of the settings
    "two-ranks",
    "steps",  # two batches, and a row that is left over
    "mini-batches",
    "uneven",  # a batch that neither the mini-batch nor the workers divide
    "static",
    "uneven-micro-batches",
    "odd-samples",  # each in its own micro-batch, so two ranks differ in any order of the rollouts
    "padded",
    "passes",
    "epochs",
    "reference",
    "validation",
    "short-validation",
    "validation-samples",
    "temperature",
    "max-pixels",
    "resumed",  # within the second epoch
    "resumed-after-epoch",
    # Of the rows
    "sizes",
    "names",
    "texts",
    "same-text",
    "two-sizes",
    "messages",
    "many-images",
    "text-only",
    "tools",
    "clips",
    "equal-lengths",
    "broken-row",
    "overlong-row",
    "uris",
    "photo",  # one image of megabytes
    "columns",  # further ones, which differ between two files
    "any-column",
]
# These are features too, where a trainer has an option of the name.
OptionName = Literal[
    "length-filter",
    "sequence-parallel",
    "tensor-parallel",
    "fused",
    "lora",
    "sdpa",
    "buckets",
    "teacher",
    "asynchronous",
    "own-servers",
    "guidance",
    "replay-first",
    "batched-replay",
]
_ASPECTS: tuple[Aspect, ...] = ("names", "texts", "messages", "many-images", "text-only", "tools")
_SIZES = SIZE_CLASSES["on-grid"] + SIZE_CLASSES["off-grid"]
_PHOTO = (896, 896)  # 2.4 MB as a PNG of noise
# Known defects fail these rollouts. An asynchronous trainer then never ends, or ends at once.
_FAIL_ROLLOUTS = "uris", "any-column"
# A job takes seconds, so each has many features. Those that a known defect of some trainer ends in
# a crash have a job to themselves.
STANDARD_JOBS: dict[str, tuple[Feature | OptionName, ...]] = {
    "steps": (
        *("two-ranks", "steps", "mini-batches", "short-validation"),
        *("sizes", "names", "texts", "messages", "many-images", "tools", "length-filter"),
    ),
    "static": (
        *("static", "uneven-micro-batches", "padded", "passes", "reference"),
        *("validation", "validation-samples", "temperature", "sizes", "same-text"),
    ),
    "media": ("clips", "text-only", "many-images", "sizes", "epochs", "columns"),
    "media-ranks": ("two-ranks", "clips", "static", "odd-samples", "padded", "sizes"),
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
    # Two stops in one job could hide each other: a loader that starts afresh twice loses no row.
    "resumed-after-epoch": ("two-ranks", "resumed-after-epoch", "sizes", "lora", "reference"),
    "resumed-within-epoch": ("two-ranks", "resumed", "sizes"),
    "sequence-parallel": (
        "sequence-parallel",
        "fused",
        "temperature",
        "sizes",
        "many-images",
        "clips",
    ),
    "tensor-parallel": (
        "tensor-parallel",
        "reference",
        "sizes",
        "many-images",
        "text-only",
        "photo",
    ),
    "asynchronous": (
        "asynchronous",
        "teacher",
        "steps",
        "epochs",
        "sizes",
        "clips",
        "tools",
        "photo",
        "max-pixels",
    ),
    "guided": ("guidance", "replay-first", "two-ranks", "validation", "sizes"),
    "unguided": ("batched-replay", "short-validation", "sizes", "names"),
    "repeats": ("same-text", "two-sizes", "short-validation"),
    # In place of the first two, for a model whose ranks need images of one shape.
    "guided-on-one-rank": ("guidance", "replay-first", "validation", "sizes"),
    "unguided-on-two-ranks": ("batched-replay", "two-ranks", "names"),
    "turns": ("tools", "photo", "sizes"),
}


def standard_job(name: str, surface: Surface) -> Scenario:
    """Return one of the jobs that are the same in every run."""
    return _choose_job(Random(name).choice, surface, STANDARD_JOBS[name])


def jobs(surface: Surface) -> st.SearchStrategy[Scenario]:
    """Draw a job for a trainer surface, with about a third of all features and a few options."""

    def choose_job(choose: Choose) -> Scenario:
        features = [feature for feature in get_args(Feature) if choose((False, False, True))]
        features += [name for name in get_args(OptionName) if choose((False, False, False, True))]
        return _choose_job(seeded_by(choose), surface, features)

    return strategy_of(choose_job)


def _choose_job(choose: Choose, surface: Surface, wanted: Collection[str]) -> Scenario:
    features = _possible(choose, surface, wanted)
    training = _choose_settings(choose, surface, features)
    has_steps = "steps" in features or training.stops
    count = 2 * training.batch + ("steps" in features) if has_steps else training.batch
    validation = 5 if "short-validation" in features else 4 if "validation" in features else 0
    rows = _choose_rows(choose, surface, features, count + validation)
    if "overlong-row" in features:  # the first row's length sets the limit
        rows[:count] = sorted(rows[:count], key=lambda row: -token_count(row, surface))
    if "broken-row" in features:
        form = next((image.form for row in rows for image in row.images), PLAIN)
        rows.insert(count // 2, Row(images=(Picture(form=form, damage=choose(DAMAGES[1:])),)))
        count += 1
    rows[count:] = (replace(row, validation=True) for row in rows[count:])
    columns = IDLE_COLUMNS * ("columns" in features)
    columns += (choose(COLUMNS),) if "any-column" in features else ()
    rows[0] = replace(rows[0], columns=tuple(dict.fromkeys(columns)))
    if not has_steps:  # one batch of whatever rows are left
        training = replace(training, batch=0)
    again = "limit-below" if "overlong-row" in features else ""
    return Scenario(tuple(rows), shards=2 if columns else 1, training=training, again=again)


def _possible(choose: Choose, surface: Surface, wanted: Collection[str]) -> list[str]:
    """Leave out the features that this trainer does not have, and one of each two that clash."""
    trainer = surface.trainer
    assert trainer
    refused = {limit.when for limit in surface.limits if not limit.versions}
    refused |= {"sizes", "two-sizes", "photo"} if "mixed-sizes" in refused else set()
    refused |= {"messages", "tools"} - set(surface.chat)
    refused |= set() if surface.video else {"clips"}
    refused |= set() if surface.takes_images else {"broken-row"}
    refused |= set() if surface.overlong else {"overlong-row"}
    refused |= set() if surface.further_columns else {"columns", "any-column"}
    refused |= set() if "stops" in trainer.settings else {"resumed", "resumed-after-epoch"}
    refused |= set(_FAIL_ROLLOUTS) if trainer.is_asynchronous else set()
    refused |= set(get_args(OptionName)) - set(trainer.options)
    features = [feature for feature in wanted if feature not in refused]
    clashes = [
        (name, other) for name, option in trainer.options.items() for other in option.clashes
    ]
    # The limit is for the first prompt, and the row that it drops must not move the stops.
    clashes += [("overlong-row", "tools")] if trainer.trains_each_turn else []
    clashes += [("overlong-row", "resumed"), ("overlong-row", "resumed-after-epoch")]
    clashes += [("two-ranks", "short-validation")] if "uneven-validation" in refused else []
    clashes += product(_FAIL_ROLLOUTS, ("asynchronous", "own-servers"))
    for pair in clashes:
        if set(pair) <= set(features):
            features.remove(choose(pair))
    return features


def _choose_samples(
    choose: Choose, surface: Surface, features: Collection[str], *, has_odd_mini_batch: bool
) -> tuple[int, int]:
    """Return the samples of each row, and a size of micro-batch to go with them."""
    takes_three = not has_odd_mini_batch and all(
        limit.when != "over-2-samples" for limit in surface.limits
    )
    if takes_three and "odd-samples" in features:
        return 3, 1
    samples = choose((2, 2, 3)) if takes_three and "static" not in features else 2
    if "uneven-micro-batches" in features:
        return samples, 3
    return samples, 1 if has_odd_mini_batch else 2


def _choose_settings(choose: Choose, surface: Surface, features: Collection[str]) -> Training:
    trainer = surface.trainer
    assert trainer
    is_uneven = "uneven" in features and "mini_batch" in trainer.settings
    # Where a short mini-batch is dropped, a row that is lost for any reason takes others along.
    may_lose = {"names", "many-images", "photo", "tools", "broken-row", "overlong-row"}
    is_row_by_row = trainer.drops_short_mini_batch and not may_lose.isdisjoint(features)
    samples, micro_batch = _choose_samples(
        choose, surface, features, has_odd_mini_batch=is_uneven or is_row_by_row
    )
    stops = (2,) * ("resumed-after-epoch" in features) + (3,) * ("resumed" in features)
    has_four_steps = stops or {"steps", "epochs"} <= set(features)
    options = (trainer.options[name] for name in trainer.options if name in features)
    return Training(
        batch=5 if is_uneven else 2 if has_four_steps else 4,
        mini_batch=1 if is_row_by_row else 2 if is_uneven or "mini-batches" in features else 0,
        micro_batch=micro_batch if "static" in features else 0,
        validation_batch=2 if "short-validation" in features else choose((0, 2)),
        samples=samples,
        validation_samples=2 if "validation-samples" in features else 1,
        ranks=2 if "two-ranks" in features else 1,
        workers=3 if is_uneven else 2,
        epochs=2 if "epochs" in features or stops else 1,
        passes=2 if "passes" in features else 1,
        packed="padded" not in features,
        reference="reference" in features,
        equal_answers="equal-lengths" in features,
        same_text="same-text" in features,
        temperature=0.7 if "temperature" in features else 1.0,
        max_pixels=8192 if "max-pixels" in features else 0,
        stops=stops,
        overrides=followed_by((), (word for option in options for word in option.overrides)),
    )


def _choose_clip_rows(
    choose: Choose, surface: Surface, features: Collection[str], count: int
) -> list[Row]:
    """Return rows with one clip each, of one size and any length."""
    size, clips = choose(_SIZES), list[Clip]()
    while len(clips) < count:
        clip = Clip(size=size, frames=choose(COUNTS))
        clip = named_clip(clip, choose_name(choose), "videos") if "names" in features else clip
        clips += [] if is_undecodable(clip.name) else [clip]
    return [Row(clips=(clip,)) for clip in clips]


def _choose_rows(
    choose: Choose, surface: Surface, features: Collection[str], count: int
) -> list[Row]:
    if not surface.takes_images:
        return _choose_clip_rows(choose, surface, features, count)
    if "equal-lengths" in features:
        return list(choose_rows(choose, count, surface.forms[:1], (), [choose(_SIZES)]))
    # On Windows a known defect of file URIs would end the job, so those are a feature.
    forms = [form for form in surface.forms if (form == "uri") == ("uris" in features)]
    if "photo" in features:  # its bytes must travel
        forms = [form for form in surface.forms if not FORMS[form].reference_to]
    form = surface.forms[0] if "names" in features else choose(forms or surface.forms)
    form = choose((form, "bytes-and-name")) if form == "bytes" else form
    vary = [aspect for aspect in _ASPECTS if aspect in features]
    sizes = _SIZES if "sizes" in features else [choose(_SIZES)]
    # A data file cannot hold a name that is not UTF-8, and the settings count on every row.
    each_row = cycle([_SIZES[:1], _SIZES[1:2]] if "two-sizes" in features else [sizes])
    drawn = (choose_rows(choose, 1, (form,), vary, own)[0] for own in each_row)
    storable = (
        row for row in drawn if not any(is_undecodable(p.folder + p.name) for p in row.images)
    )
    rows = list(islice(storable, count))
    if "text-only" in features and all(row.images for row in rows[::2]) and count > 2:
        rows[2] = Row(text=rows[2].text)
    if surface.video and "clips" in features:
        for at in range(1, count, 2):
            clip = Clip(size=choose(frame_sizes(surface.video)[:3]))
            rows[at] = Row(images=rows[at].images[:1] if at % 4 == 3 else (), clips=(clip,))
    if "photo" in features:  # in a file, and in a tool's reply
        stored = [at for at, row in enumerate(rows) if tool_images(row).start]
        replied = [at for at, row in enumerate(rows) if tool_images(row) and at not in stored[:1]]
        for at, position in (*product(stored[:1], [0]), *product(replied[:1], [-1])):
            images = list(rows[at].images)
            images[position] = replace(images[position], size=_PHOTO)
            rows[at] = replace(rows[at], images=tuple(images))
    return [replace(row, blank="empty") for row in rows]
