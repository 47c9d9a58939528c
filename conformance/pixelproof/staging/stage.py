"""Write a Scenario to disk, and keep the truth about it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pixelproof.api.filesystem import path_objection
from pixelproof.api.forms import FORMS
from pixelproof.api.job import Job, Ref, RowInput
from pixelproof.api.misreadings import misread
from pixelproof.api.observation import DECOY_ROWS
from pixelproof.api.operations import plan_steps
from pixelproof.api.scenario import Picture, Scenario
from pixelproof.api.scenario_parts import (
    file_columns,
    overwrites,
    shard_spans,
    tool_images,
    turns_of,
    with_rows,
)
from pixelproof.api.surface import Surface
from pixelproof.api.tensors import Turn
from pixelproof.api.traits import Traits
from pixelproof.api.video import Video
from pixelproof.checks.agreement import PassedImages
from pixelproof.checks.truth import Readings, TrueImage, TrueRow, Truth, read
from pixelproof.staging.clip_files import stage_clip, with_traits
from pixelproof.staging.encoding import corrupted
from pixelproof.staging.files import ImageFiles, stage_picture
from pixelproof.staging.image_specs import EncodedImage, ImageSpec, encoded
from pixelproof.staging.layout import Layout, Location, data_stem
from pixelproof.staging.length_limit import LengthLimit
from pixelproof.staging.resizes import options_of, resize_of
from pixelproof.staging.training_job import (
    as_training_job,
    job_traits,
    sample_specs,
    settings_of,
    tagged,
)


class StagedRow(NamedTuple):
    given: RowInput
    truth: TrueRow


def stage(
    layout: Layout,
    specs: list[list[ImageSpec]],
    surface: Surface,
    limit: LengthLimit | None = None,
    edition: int = 0,
) -> tuple[Job, Truth]:
    """Write the image files, and return the job with its truth.

    `specs` is indexed by row id, so that a row keeps its images in whatever company it runs.
    `edition` is that of the specs, for the frames of clips.
    """
    layout = _with_traits_of(limit, layout, surface) if limit else layout
    scenario, on_disk, on_server = layout.scenario, ImageFiles(), ImageFiles()
    staged: list[StagedRow] = []
    for position, row in enumerate(scenario.rows):
        stage_row = partial(_stage_row, layout, position, surface, on_disk, on_server)
        own = stage_row(specs[layout.ids[position]])
        if surface.trainer and tool_images(row):
            samples = settings_of(scenario, surface.trainer).samples
            others = sample_specs(row, specs[layout.ids[position]], samples)
            own = _with_samples(own, list(map(stage_row, others)))
        if surface.video:
            own = _with_clips(own, layout, position, surface.video, (on_disk, on_server), edition)
        staged.append(_after(staged[-1], own) if staged and row.follows and row.history else own)
    layout.folder.mkdir(parents=True, exist_ok=True)
    on_disk.write()
    answered = [
        staged_row.given.id
        for staged_row in staged
        if staged_row.given.ending in ("answered", "retried")
    ]
    steps, order = plan_steps(scenario.operations, answered)
    job = job_of(layout, [staged_row.given for staged_row in staged], steps, on_server.served())
    truth = Truth(
        rows={staged_row.given.id: staged_row.truth for staged_row in staged},
        order=[number for number in order for _ in range(surface.samples)],
        ordered=bool(steps) and not surface.shuffles,
        limit=limit.tokens if limit else None,
        cuts=surface.overlong == "cuts",
        processor_resize=surface.processor_resize,
        receivers=surface.receivers,
        needs=surface.model_needs,
    )
    job = job._replace(limit=truth.limit)
    return (
        as_training_job(job, truth, scenario, surface.trainer) if surface.trainer else (job, truth)
    )


def _stage_row(
    layout: Layout,
    position: int,
    surface: Surface,
    on_disk: ImageFiles,
    on_server: ImageFiles,
    specs: list[ImageSpec],
) -> StagedRow:
    number, row = layout.ids[position], layout.scenario.rows[position]
    if surface.trainer:
        row = tagged(row, number, settings_of(layout.scenario, surface.trainer))
    places, traits = layout.places[position], layout.traits[position]
    refs, images = [], []
    for at, picture in enumerate(row.images):
        image = encoded(specs[at])
        files = on_server if FORMS[picture.form].family == "http" else on_disk
        value = stage_picture(picture, image.content, places[at], files)
        form = FORMS[picture.form]
        refs.append(Ref(form.family, value, picture.size, options_of(picture), form.stored_name))
        decoys = partial(files.decoys_near, picture, places[at])
        true_image = _true_image(picture, image, places[at], traits[at], surface)
        images.append(replace(true_image, origin=(number, at), decoys=decoys))
    given = RowInput(
        id=number,
        text=row.text,
        images=refs,
        blank=row.blank,
        conversation=layout.conversations[position],
        messages=turns_of(row),
        ending=row.ending,
        validation=row.validation,
    )
    if "overwritten" in traits[0] or (
        position and overwrites(layout.scenario.rows[position - 1], row)
    ):
        path = places[0].anchor / places[0].stored
        given = given._replace(saves=((str(path), encoded(specs[0]).content),))
    truth = TrueRow(row.text, tuple(images), traits, given.messages, given.reward)
    overlong = "overlong" in traits[0]
    return StagedRow(given, replace(truth, validation=row.validation, overlong=overlong))


def _with_samples(first: StagedRow, later: list[StagedRow]) -> StagedRow:
    return StagedRow(
        first.given._replace(later_samples=tuple(sample.given.images for sample in later)),
        replace(first.truth, later_samples=tuple(sample.truth.images for sample in later)),
    )


def _with_clips(
    row: StagedRow,
    layout: Layout,
    position: int,
    video: Video,
    stores: tuple[ImageFiles, ImageFiles],
    edition: int,
) -> StagedRow:
    on_disk, on_server = stores
    refs, clips = [], []
    for at, clip in enumerate(layout.scenario.rows[position].clips):
        files = on_server if FORMS[clip.form].family == "http" else on_disk
        ref, truth = stage_clip(layout, position, at, video, files, edition)
        refs.append(ref)
        clips.append(truth)
    given = row.given._replace(clips=tuple(refs), media=_media_of(layout.scenario))
    return StagedRow(given, replace(row.truth, clips=tuple(clips)))


def _media_of(scenario: Scenario) -> tuple[str, ...]:
    """A dataset of clips alone has no column for images."""
    if not any(row.clips for row in scenario.rows):
        return ("images",)
    return ("images", "videos") if any(row.images for row in scenario.rows) else ("videos",)


def _after(earlier: StagedRow, turn: StagedRow) -> StagedRow:
    """Put the earlier turn, with its answer and images, before a turn's own messages."""
    answer = Turn("assistant", earlier.given.answer)
    own = [message for message in turn.given.messages if message.role != "system"]
    messages = (*earlier.given.messages, answer, *own)
    given = turn.given._replace(messages=messages, images=earlier.given.images + turn.given.images)
    truth = replace(
        turn.truth,
        images=earlier.truth.images + turn.truth.images,
        traits=earlier.truth.traits + turn.truth.traits,
        turns=messages,
    )
    return StagedRow(given, truth)


def _with_traits_of(limit: LengthLimit, layout: Layout, surface: Surface) -> Layout:
    """Add the traits that a limit gives. In a job, the rows that fit make another batch."""
    added, removed = {"length-limit"}, set[str]()
    if trainer := surface.trainer:
        fitting = list(map(layout.ids.index, limit.fitting(layout.ids)))
        added |= job_traits(with_rows(layout.scenario, fitting), surface, trainer)
        if trainer.filters:  # it never makes batches of all the rows
            removed = job_traits(layout.scenario, surface, trainer)
    traits = []
    for number, of_row in zip(layout.ids, layout.traits, strict=True):
        own = added | {"overlong"} if number in limit.overlong else added
        traits.append(tuple((each - removed) | own for each in of_row))
    return replace(layout, traits=traits)


def _true_image(
    picture: Picture, image: EncodedImage, place: Location, traits: Traits, surface: Surface
) -> TrueImage:
    is_file = FORMS[picture.form].reference_to is not None

    return TrueImage(
        reference=place.reference,
        readings=image.readings
        if picture.damage == "none"
        else _readings_of_corrupted(picture, image),
        traits=traits,
        resize=resize_of(picture, surface),
        marker=place.marker if is_file else "",
        name=picture.name if is_file else "",
    )


def _readings_of_corrupted(picture: Picture, image: EncodedImage) -> Readings:
    """Return no reading, unless half a file still contains its first frame or all its pixels."""
    if picture.damage != "truncated":
        return {}
    with suppress(Exception):  # Pillow's decoders raise all kinds
        return read(corrupted(image.content, picture.damage))
    return {}


def job_of(layout: Layout, rows: list[RowInput], steps: list[Any], served: dict[str, bytes]) -> Job:
    scenario = layout.scenario
    among_tools = any(turn.role == "tool" for row in rows for turn in row.messages)
    rows = [
        row._replace(columns=columns, among_tools=among_tools)
        for row, columns in zip(rows, file_columns(scenario), strict=True)
    ]
    shards = [rows[span.start : span.stop] for span in shard_spans(scenario)]
    stem, suffix = data_stem(scenario), f".{scenario.container}"
    names = [stem + (f"-{n}" if n else "") + suffix for n in range(len(shards))]
    files = dict(zip(names, shards, strict=True)) if scenario.container != "memory" else {}
    impostors = [row._replace(id=row.id + DECOY_ROWS) for row in shards[0]]
    decoys = {
        name: impostors
        for name in misread(names[0], scenario.data_decoys)
        if not path_objection(str(layout.folder), name)
    }
    return Job(
        rows=rows,
        shards=shards,
        steps=steps,
        folder=str(layout.folder),
        files=files,
        decoy_files=decoys,
        encoding="utf-8-sig" if scenario.bom else "utf-8",
        newline="\r\n" if scenario.crlf else "\n",
        legacy_locale=scenario.legacy_locale,
        watch_inputs=scenario.again == "unchanged",
        served=served,
        inline=scenario.inline,
    )


def rewritten(truth: Truth, earlier: PassedImages) -> Truth:
    """Return the truth about files that were written anew, with their old images as decoys."""
    before = {passed.image.origin: passed.image.readings for passed in earlier.values()}

    def with_stale_decoy(image: TrueImage) -> TrueImage:
        stale = {"stale 'as the file was before'": before.get(image.origin, {})}
        return replace(
            image, traits=image.traits | {"rewritten"}, decoys=lambda: stale | dict(image.decoys())
        )

    rows = {
        number: replace(
            row,
            images=tuple(map(with_stale_decoy, row.images)),
            clips=tuple(with_traits(clip, {"rewritten"}) for clip in row.clips),
        )
        for number, row in truth.rows.items()
    }
    return replace(truth, rows=rows)
