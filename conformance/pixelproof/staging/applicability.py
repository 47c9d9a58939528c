"""Decide which rows of a scenario apply to a surface, and say why the others do not."""

import dataclasses
import locale
import re
import sys
from collections import Counter
from functools import partial
from itertools import accumulate
from pathlib import Path

from msgspec.structs import replace

from pixelproof.api.conditions import meets
from pixelproof.api.filesystem import is_undecodable, path_objection
from pixelproof.api.forms import FEATURE_FAMILIES, FORMS
from pixelproof.api.kinds import MISREAD, NOT_LOADED, Kind
from pixelproof.api.scenario import (
    CLIP_MARK,
    CONTROL,
    MARK,
    PLAIN,
    PLAIN_SIZE,
    VIDEO_FILES,
    Clip,
    Picture,
    Row,
    Scenario,
)
from pixelproof.api.scenario_parts import (
    clips,
    map_clips,
    map_pictures,
    overwrites,
    pictures,
    stored_pictures,
    tool_images,
    turns_of,
    with_form,
    with_rows,
)
from pixelproof.api.surface import Limit, Surface
from pixelproof.api.versions import within
from pixelproof.api.video import Video
from pixelproof.staging.encoding import can_encode
from pixelproof.staging.layout import (
    Layout,
    anchor_of,
    data_stem,
    lay_out,
    picture_of,
    relative_path,
)
from pixelproof.staging.resizes import plain_frame_size
from pixelproof.staging.video_files import encoder_objection

WINDOWS = sys.platform == "win32"
_LEGACY_CODE_PAGE = WINDOWS and locale.getpreferredencoding(False).lower() != "cp65001"
_PROTOCOL = re.compile("[a-z][a-z0-9+]+[:,]")  # as FFmpeg names its own
_TEXT_FORMS = set(FORMS) - {"pil", "bytes", "bytes-and-name", *FEATURE_FAMILIES}
_FORMS_BY_CONTAINER = {
    "parquet": set(FORMS) - {"pil"},
    **dict.fromkeys(("json", "jsonl"), _TEXT_FORMS),
}
COMMON_LIMITS = (
    *(
        Limit(f"form:{name}", f"{name} is not a standard spelling", advisory=True, kinds=MISREAD)
        for name, form in FORMS.items()
        if form.advisory
    ),
    Limit(
        "edge-space",
        "white space at the edge of a name is often stripped",
        advisory=True,
        kinds=MISREAD,
    ),
    Limit(
        "undecodable|data-undecodable",
        "names that are not UTF-8 are not claimed",
        advisory=True,
        kinds=MISREAD,
    ),
    Limit("only-validation", "a job needs a training row"),
    Limit("bom", "a byte order mark is not claimed", advisory=True, kinds=NOT_LOADED),
)


def limits_of(surface: Surface, version: str) -> list[Limit]:
    return [limit for limit in (*surface.limits, *COMMON_LIMITS) if within(version, limit.versions)]


def can_store(container: str, form: str) -> bool:
    return form in _FORMS_BY_CONTAINER.get(container, FORMS)


def apply_defaults(scenario: Scenario, surface: Surface) -> Scenario:
    """Fill in the plain form and container, and reset what means nothing for that container."""
    if any(picture.form == PLAIN for picture in pictures(scenario)):
        plain = surface.forms[0]
        scenario = map_pictures(
            scenario, lambda p: replace(p, form=plain) if p.form == PLAIN else p
        )
    if surface.video:
        scenario = map_clips(scenario, partial(_clip_with_defaults, video=surface.video))
    if surface.trainer and not surface.trainer.training:
        scenario = replace(scenario, rows=tuple(replace(r, validation=True) for r in scenario.rows))
    scenario = replace(scenario, rows=tuple(map(_with_tool_images_in_memory, scenario.rows)))
    scenario = replace(scenario, rows=tuple(accumulate(scenario.rows, _named_like_overwritten)))
    container = surface.containers[0] if scenario.container == PLAIN else scenario.container
    text_file, in_memory = container.startswith("json"), container == "memory"
    data = CONTROL if in_memory else scenario
    return replace(
        scenario,
        container=container,
        data_name=data.data_name,
        data_folder=data.data_folder,
        data_decoys=data.data_decoys,
        bom=scenario.bom and text_file,
        crlf=scenario.crlf and text_file,
        legacy_locale=text_file and (scenario.legacy_locale or _LEGACY_CODE_PAGE),
    )


def _clip_with_defaults(clip: Clip, video: Video) -> Clip:
    storage = video.storages[0] if clip.storage == PLAIN else clip.storage
    plain_form = next(iter(video.forms_of(storage)), "path")
    return replace(
        clip,
        storage=storage,
        form=plain_form if clip.form == PLAIN else clip.form,
        size=plain_frame_size(video) if clip.size == PLAIN_SIZE else clip.size,
    )


def _with_tool_images_in_memory(row: Row) -> Row:
    """A tool passes its images as PIL objects, whatever the form of the others."""
    start = tool_images(row).start
    if start == len(row.images):
        return row
    replies = (
        replace(picture, form="pil", max_pixels=0, resize_to=None, via="direct")
        for picture in row.images[start:]
    )
    return replace(row, images=(*row.images[:start], *replies))


def _named_like_overwritten(earlier: Row, row: Row) -> Row:
    """Give an image that is saved over another that one's name, and with it that name's traits."""
    if not overwrites(earlier, row):
        return row
    old = earlier.images[0]
    new = replace(row.images[0], name=old.name, folder=old.folder, other_drive=old.other_drive)
    return replace(row, images=(new, *row.images[1:]))


def second_trial(scenario: Scenario) -> tuple[Kind, Scenario, list[int]]:
    """Return the kind that a disagreement would be, the changed scenario, and its row ids."""
    ids = list(range(len(scenario.rows)))
    if scenario.again in ("reversed", "halved"):
        ids = ids[::-1] if scenario.again == "reversed" else ids[len(ids) // 2 :]
        return "company-dependent", with_rows(scenario, ids), ids
    return "form-dependent", with_form(scenario, scenario.again), ids


def restrict_to_surface(
    scenario: Scenario, ids: list[int], surface: Surface, version: str, folders: tuple[Path, ...]
) -> tuple[Layout | None, Counter[str]]:
    """Lay out the rows that apply, and count by reason those that are set aside."""
    scenario, aside = apply_defaults(scenario, surface), Counter[str]()
    if objection := _scenario_objection(scenario, surface, folders[0]):
        return None, Counter({objection: len(ids)})
    excluding = [limit for limit in limits_of(surface, version) if limit.excludes]
    objections = [_row_objection(row, scenario, surface, folders) for row in scenario.rows]
    while True:  # traits depend on the company, so setting one row aside can change the rest
        aside.update(filter(None, objections))
        staying = [position for position, objection in enumerate(objections) if not objection]
        if not staying:
            return None, aside
        if len(staying) < len(ids):
            scenario, ids = with_rows(scenario, staying), [ids[position] for position in staying]
        layout = lay_out(scenario, ids, surface, folders)
        objections = [
            next((limit.reason for limit in excluding if meets(traits, limit.when)), None)
            for traits in layout.traits
        ]
        if not any(objections):
            return layout, aside


def _scenario_objection(scenario: Scenario, surface: Surface, folder: Path) -> str | None:
    if scenario.container not in surface.containers:
        return f"rows are not read from {scenario.container} here"
    for operation in scenario.operations:
        if operation.name not in surface.operations:
            return f"there is no {operation.name} operation here"
    if scenario.inline and "inline" not in surface.chat:
        return "images are not content parts here"
    if any(clips(scenario)) and scenario.inline:
        return "clips are not tried as content parts"
    are_lists = {clip.storage == "frames" for clip in clips(scenario)}
    if len(are_lists) > 1 and scenario.container != "memory":
        return "one column cannot store both lists of frames and files"
    featured = {
        FORMS[picture.form].family in FEATURE_FAMILIES for picture in stored_pictures(scenario)
    }
    if len(featured) > 1:
        return "the Image feature covers a whole column, so it mixes with no other form"
    return path_objection(str(folder), data_stem(scenario) + "-8.parquet")


def _row_objection(
    row: Row, scenario: Scenario, surface: Surface, folders: tuple[Path, ...]
) -> str | None:
    if any(map(is_undecodable, (row.text, *(message.content for message in row.messages)))):
        return "the text is not valid Unicode"
    if MARK in row.text and surface.processor and not row.messages:
        return f"{MARK} in a row's text would count as an image; write the row as messages"
    if row.columns and not surface.further_columns:
        return "further columns are not tried here"
    if row.messages and "messages" not in surface.chat:
        return "a row is not a list of messages here"
    if any(message.role == "tool" for message in row.messages) and "tools" not in surface.chat:
        return "no tool replies here"
    if (row.history or row.ending != "answered") and "agents" not in surface.chat:
        return "no agent's requests are recorded here"
    if row.history and any(picture.overwrites for picture in row.images):
        return "an image that is saved anew cannot be sent again as it was"
    if objection := _video_objection(row, scenario, surface, folders):
        return objection
    stored, replies = row.images[: tool_images(row).start], row.images[tool_images(row).start :]
    if any(picture.damage != "none" for picture in replies):
        return "an image in memory cannot be corrupted that way"
    objections = (_picture_objection(picture, scenario, surface, folders) for picture in stored)
    return next(filter(None, objections), None)


def _video_objection(
    row: Row, scenario: Scenario, surface: Surface, folders: tuple[Path, ...]
) -> str | None:
    video = surface.video
    if video is None:
        return "clips are not tried here" if row.clips else None
    if not video.images and (row.images or not row.clips):
        return "only clips are taken here"
    if any(turn.content.count(CLIP_MARK) for turn in turns_of(replace(row, clips=()))) and not (
        row.clips and row.messages
    ):
        return f"{CLIP_MARK} in a row's text would count as a clip"
    for clip in row.clips:
        # Each frame is passed like an image, in the forms that clips may have.
        for_clips = dataclasses.replace(surface, forms=video.forms_of(clip.storage))
        frame = picture_of(clip, clip.frames // 2)
        objection = _clip_objection(clip, video) or _picture_objection(
            frame, scenario, for_clips, folders, suffix="-f1008"
        )
        if objection:
            return objection
    return None


def _clip_objection(clip: Clip, video: Video) -> str | None:
    is_list = clip.storage == "frames"
    if clip.storage not in video.storages:
        return f"clips are not read from {clip.storage} here"
    if (clip.max_pixels or clip.asks_for_frames) and video.grid is None:
        return "there are no options for clips here"
    if is_list and clip.asks_for_frames:
        return "a list of frames is not sampled"
    if not is_list and (clip.mode, clip.format) != ("RGB", "PNG"):
        return "only the frames of a list have a mode and a format"
    if clip.storage in VIDEO_FILES and clip.form == "relative" and _PROTOCOL.match(clip.folder):
        return "a decoder could take this folder for a protocol, and the rest for a host"
    return None if is_list else encoder_objection(clip.storage)


def _via_objection(picture: Picture) -> str | None:
    is_path = FORMS[picture.form].family in ("path", "relative", "hf-path")
    if picture.form == "path-extended" or not (is_path or picture.via == "link"):
        return "only a plain path leads through . or .."
    if picture.via.startswith("link") and (WINDOWS or not (is_path or picture.form == "uri")):
        return "a symbolic link takes a path or a file URI, and on Windows a privilege"
    return None


def _picture_objection(
    picture: Picture,
    scenario: Scenario,
    surface: Surface,
    folders: tuple[Path, ...],
    suffix: str = "",
) -> str | None:
    form = FORMS[picture.form]
    if form.family not in surface.forms:
        return f"the {form.family} form is not claimed here"
    if form.windows_only and not WINDOWS:
        return "drive letters and their forms exist only on Windows"
    if not can_store(scenario.container, picture.form):
        return f"{scenario.container} cannot store the {form.family} form"
    if scenario.inline and form.family in ("bytes", *FEATURE_FAMILIES):
        return "a content part contains a reference, not bytes"
    if picture.max_pixels or picture.resize_to:
        resized = form.family in surface.resizes and form.family not in FEATURE_FAMILIES
        if not (surface.resize_options and resized):
            return "there are no resize options for this form here"
    if not can_encode(picture.format, picture.extra):
        return f"this Pillow cannot write this kind of {picture.format}"
    if picture.overwrites and "agents" not in surface.chat:
        return "no agent saves images between its turns here"
    if picture.via != "direct" and (objection := _via_objection(picture)):
        return objection
    if not form.reference_to:
        impossible = picture.damage == "missing" or (
            picture.damage != "none" and form.family == "pil"
        )
        return "an image in memory cannot be corrupted that way" if impossible else None
    if picture.other_drive and (len(folders) < 2 or form.family in ("relative", "http")):
        return "another drive takes an absolute reference and a second --scratch folder"
    if scenario.container != "memory" and is_undecodable(picture.folder + picture.name):
        return "a data file stores only valid Unicode"
    # Leave room for the longest marker, and for the folders of a link.
    longest = "row999-15" if picture.via == "direct" and not picture.same else "m" * 32
    anchor = anchor_of(picture, scenario, surface, folders)
    return path_objection(str(anchor), relative_path(picture, longest + suffix))
