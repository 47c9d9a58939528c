"""What a user's own dataset class makes of a file, and which row each of its items comes from."""

import io
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

from PIL import Image, ImageOps

from pixelproof.api.data_format import MORE_ITEMS, ROW, Flaw, JobOptions, RemadeRow, nested
from pixelproof.audit.near_misses import IMAGE_SUFFIXES

T = TypeVar("T")
NOT_COMPARED = "your dataset class hands its images on in a way of its own"
_NOT_ONE_EACH = "your dataset class does not make one item of each row"
ANOTHER_IMAGE = Flaw(
    "the row arrives with another image from your dataset class",
    "If the class keeps images in a cache, use the whole path as the key.",
)
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_starts: dict[str, int] = {}  # the number of the first row, for each file that is being opened


def numbered(open_dataset: Callable[[], T], rows_by_file: Mapping[str, int]) -> T:
    """Open a dataset whose files have the column `ROW`, with one count, unless it minds that."""
    watch_loading()
    _starts.update(zip(rows_by_file, accumulate(rows_by_file.values(), initial=0), strict=False))
    try:
        with suppress(Exception):  # as when it casts the rows to features of its own
            return open_dataset()
    finally:
        _starts.clear()
    return open_dataset()


@cache
def watch_loading() -> None:
    """Call this before the user's code is imported, which may keep `load_dataset` by its name."""
    import datasets

    load = datasets.load_dataset

    def with_numbers(*arguments: Any, **options: Any) -> Any:
        loaded, file = load(*arguments, **options), options.get("data_files")
        if isinstance(file, str) and file in _starts and isinstance(loaded, datasets.DatasetDict):
            numbers = range(_starts[file], _starts[file] + len(loaded["train"]))
            loaded["train"] = loaded["train"].add_column(ROW, list(numbers))
        return loaded

    datasets.load_dataset = with_numbers


def index_by_row(dataset: Any, rows: int) -> dict[int, int] | None:
    """Find each row's item: by the column `ROW` if that is left, or else by its position."""
    frame = getattr(dataset, "dataframe", None)
    if ROW in getattr(frame, "column_names", ()) and len(frame) == len(dataset):  # type: ignore[arg-type]
        indexes = {number: index for index, number in enumerate(frame[ROW])}  # type: ignore[index]
        return indexes if len(indexes) == len(dataset) else None
    return {number: number for number in range(rows)} if len(dataset) == rows else None


def untied(dataset: Any, rows: int) -> RemadeRow:
    """Return what we say of each row of a file whose items cannot be tied to its rows."""
    return RemadeRow(unchecked=MORE_ITEMS if len(dataset) > rows else _NOT_ONE_EACH)


def filtered_out(whole: Any, filtered: Any) -> set[int] | None:
    """Return the items that the length filter drops. Equal rows fare alike."""
    if len(whole) == len(filtered):
        return set()
    with suppress(AttributeError):  # of a class that keeps its rows in another way
        left = set(_contents(filtered))
        gone = {index for index, content in enumerate(_contents(whole)) if content not in left}
        return gone if len(gone) == len(whole) - len(filtered) else None
    return None


def _contents(dataset: Any) -> Iterator[int]:
    for table in dataset.dataframe.with_format("arrow").iter(1):
        yield hash(pickle.dumps(table.to_pylist()))


class MadeRecords:
    """Writes the items of one file as records, which are then judged as any other."""

    def __init__(self, options: JobOptions) -> None:
        self._options = options
        self._row_by_pixels: dict[int, int] = {}  # of the images that are their own row's file

    def record(self, record: Any, messages: Any) -> dict[str, Any]:
        """Return an item's messages, with the other columns of the row in the file."""
        options, record = self._options, record if isinstance(record, dict) else {}
        media = options.image_column or "images", options.video_column or "videos", "audios"
        others = {column: value for column, value in record.items() if column not in media}
        return others | {options.prompt_column: _storable(messages, _files_in(record))}

    def other_row(self, number: int, record: Any, messages: Any) -> int | None:
        """Return an earlier row whose image an item has in place of its own, as from a cache."""
        images = [value for value in nested(messages) if isinstance(value, Image.Image)]
        files = _files_in(record)
        pixels = {hash(image.tobytes()): image for image in images if files}
        own = [key for key, image in pixels.items() if any(_decodes_to(f, image) for f in files)]
        self._row_by_pixels |= dict.fromkeys(own, number)
        others = (self._row_by_pixels[key] for key in pixels if key in self._row_by_pixels)
        return None if own else next(others, None)


def _files_in(record: Any) -> list[bytes | str]:
    """Return what a row of the file stores as bytes, and the image files that it names."""
    values = list(nested(record))
    names = (v for v in values if isinstance(v, str) and v.lower().endswith(IMAGE_SUFFIXES))
    return [*(v for v in values if isinstance(v, bytes)), *filter(os.path.isfile, names)]


def _storable(value: Any, files: list[bytes | str]) -> Any:
    if isinstance(value, Image.Image):
        return next((file for file in files if _decodes_to(file, value)), None) or _as_png(value)
    if isinstance(value, Mapping):
        # VERL opens a part's bytes, and leaves them beside the image.
        own = {key: item for key, item in value.items() if key != "image" or not value.get("bytes")}
        stored = {key: _storable(item, files) for key, item in own.items()}
        return stored | {"image": value["bytes"]} if value.get("bytes") else stored
    if isinstance(value, list | tuple):
        return [_storable(item, files) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _decodes_to(file: bytes | str, image: Image.Image) -> bool:
    """Whether the class only decoded this file. The file then shows what that loses."""
    with (
        suppress(OSError),
        Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as stored,
    ):
        if sorted(stored.size) == sorted(image.size):
            poses = stored, ImageOps.exif_transpose(stored) or stored
            return any(pose.convert(image.mode).tobytes() == image.tobytes() for pose in poses)
    return False


def _as_png(image: Image.Image) -> bytes:
    stream, exif = io.BytesIO(), image.getexif()
    storable = image if image.mode in _PNG_MODES else image.convert("RGB")
    storable.save(stream, "PNG", compress_level=0, exif=exif)
    return stream.getvalue()
