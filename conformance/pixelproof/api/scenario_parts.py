"""Read the parts of a scenario, and make copies of it with some parts changed."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from pixelproof.api.overrides import followed_by
from pixelproof.api.scenario import CLIP_MARK, MARK, Clip, Picture, Row, Scenario
from pixelproof.api.tensors import Turn


def pictures(scenario: Scenario) -> Iterator[Picture]:
    return (picture for row in scenario.rows for picture in row.images)


def clips(scenario: Scenario) -> Iterator[Clip]:
    return (clip for row in scenario.rows for clip in row.clips)


def shard_spans(scenario: Scenario) -> list[range]:
    """The positions of the rows in each data file, or in each part of a batch."""
    rows = len(scenario.rows)
    count = min(scenario.shards, rows)
    return [range(rows * n // count, rows * (n + 1) // count) for n in range(count)]


def map_pictures(scenario: Scenario, change: Callable[[Picture], Picture]) -> Scenario:
    rows = (replace(row, images=tuple(map(change, row.images))) for row in scenario.rows)
    return replace(scenario, rows=tuple(rows))


def map_clips(scenario: Scenario, change: Callable[[Clip], Clip]) -> Scenario:
    rows = (replace(row, clips=tuple(map(change, row.clips))) for row in scenario.rows)
    return replace(scenario, rows=tuple(rows))


def with_clips_for_images(scenario: Scenario) -> Scenario:
    """Put a plain clip of the same name in the place of each image, except in conversations."""

    def changed(row: Row) -> Row:
        added = (Clip(name=image.name) for image in row.images)
        return row if row.messages else replace(row, images=(), clips=(*row.clips, *added))

    return replace(scenario, rows=tuple(map(changed, scenario.rows)))


def turns_of(row: Row) -> tuple[Turn, ...]:
    """Return a row as a chat."""
    turns = tuple(Turn(message.role, message.content) for message in row.messages)
    return turns or (Turn("user", MARK * len(row.images) + CLIP_MARK * len(row.clips) + row.text),)


def tool_images(row: Row) -> range:
    """Return the positions of the images that tools reply with. They come last."""
    count = sum(message.content.count(MARK) for message in row.messages if message.role == "tool")
    return range(len(row.images) - count, len(row.images))


def overwrites(earlier: Row, row: Row) -> bool:
    """Whether a turn saves its first image over that of the turn before, as a file can be."""
    if not (row.follows and earlier.images and row.images and row.images[0].overwrites):
        return False
    old, new = earlier.images[0], row.images[0]
    is_plain_file = new.form in ("path", "uri") and not old.same and old.via == new.via == "direct"
    return is_plain_file and old.form == new.form and old.damage == new.damage == "none"


def stored_pictures(scenario: Scenario) -> Iterator[Picture]:
    """Yield the images that the dataset contains: all but those that tools reply with."""
    return (picture for row in scenario.rows for picture in row.images[: tool_images(row).start])


def with_form(scenario: Scenario, form: str) -> Scenario:
    """Return the scenario with its clips in this form, or if it has none its images."""
    if any(clips(scenario)):
        return map_clips(scenario, lambda clip: replace(clip, form=form))
    return map_pictures(scenario, lambda picture: replace(picture, form=form))


def with_rows(scenario: Scenario, positions: Iterable[int]) -> Scenario:
    """Return the scenario with only the rows at these positions."""
    return replace(scenario, rows=tuple(scenario.rows[position] for position in positions))


def with_overrides(scenario: Scenario, overrides: Iterable[str]) -> Scenario:
    """Return the job with these overrides, which win over its own."""
    training = scenario.training
    joined = followed_by(training.overrides, overrides)
    return replace(scenario, training=replace(training, overrides=joined))


def file_columns(scenario: Scenario) -> list[tuple[str, ...]]:
    """For each row, the further columns of its data file. The validation rows have their own."""
    files = [
        -1 if scenario.rows[position].validation else number
        for number, span in enumerate(shard_spans(scenario))
        for position in span
    ]
    columns: dict[int, set[str]] = {file: set() for file in files}
    for file, row in zip(files, scenario.rows, strict=True):
        columns[file].update(row.columns)
    return [tuple(sorted(columns[file])) for file in files]


def conversations(scenario: Scenario) -> list[int]:
    """For each row, the position of the row that opened its conversation."""
    openers: list[int] = []
    for position, row in enumerate(scenario.rows):
        openers.append(openers[-1] if row.follows and openers else position)
    return openers
