"""Find the data files among the paths that an audit was given."""

import mimetypes
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pixelproof.api.data_format import COMPRESSED_SUFFIXES, DATA_SUFFIXES, ROW_SUFFIXES
from pixelproof.api.errors import UsageError
from pixelproof.audit.near_misses import MEDIA_SUFFIXES
from pixelproof.audit.readers import formats_of
from pixelproof.audit.reports.summary import first_few
from pixelproof.audit.request import suffixes_of
from pixelproof.audit.survey import survey
from pixelproof.frameworks import load_target
from pixelproof.known.output_files import real_path

_PLAIN_NAME = ", in lower case and not compressed"


@dataclass(frozen=True)
class FoundFiles:
    files: list[Path] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # files that are not training data
    unread: dict[str, str] = field(default_factory=dict)  # what may be, and cannot be read
    doubtful: set[Path] = field(default_factory=set)  # a .json in a folder may only describe data


def find(paths: list[Path], name: str, outputs: Collection[Path] = ()) -> FoundFiles:
    """List the files that the target reads, and the other data beside them.

    `outputs` are the real paths of this audit's reports, which are not data.
    """
    target, found = load_target(name), FoundFiles()
    suffixes = list(
        dict.fromkeys(s for format in formats_of(target) for s in suffixes_of(target, format))
    )
    takes = f"{target.name} reads {', '.join(suffixes)}"
    for path in paths:
        if path.is_dir():
            _add_folder(found, path, suffixes, takes, outputs)
        elif not path.is_file():
            raise UsageError(f"{path}: no such file or folder")
        elif path.suffix not in suffixes:
            why = takes + (_PLAIN_NAME if _has_rows(path) else "") + _its_columns(path)
            raise UsageError(f"{path}: is the wrong kind of file; {why}")
        else:
            found.files.append(path)
    return found


def _add_folder(
    found: FoundFiles, folder: Path, suffixes: list[str], takes: str, outputs: Collection[Path]
) -> None:
    inside = list(_walk(folder, folder, found, set()))
    saved = {path.parent for path in inside if _is_saved_to_disk(path)}
    cannot = f"this is a save_to_disk folder ({takes}); export it with to_parquet"
    found.unread.update({str(path): cannot for path in sorted(saved) if not _hidden(path, folder)})
    files = []
    for path in (e for e in inside if e.parent not in saved and real_path(e) not in outputs):
        if _hidden(path, folder):
            found.left_out[str(path)] = "it is hidden"
        elif path.suffix in suffixes and os.path.isfile(path):  # noqa: PTH113 - never raises
            files.append(path)
        elif path.suffix in suffixes:
            found.unread[str(path)] = "it is a broken link, or not a regular file"
        elif _has_rows(path):
            found.unread[str(path)] = takes + _PLAIN_NAME
        else:
            found.left_out[str(path)] = takes
    if not files:
        problems = [f"{path}: {why}" for path, why in found.unread.items()]
        raise UsageError(
            "\n".join(first_few(problems, "file")) or f"{folder}: contains no data file; {takes}"
        )
    found.files.extend(files)
    found.doubtful.update(path for path in files if path.suffix == ".json")


def _walk(
    folder: Path, top: Path, found: FoundFiles, seen: set[tuple[Path, bool]]
) -> Iterator[Path]:
    """Yield the data files below a folder. Follow links, and visit each folder once."""
    real, is_hidden = real_path(folder), _hidden(folder, top)
    if (real, is_hidden) in seen:  # a visible link may lead into a hidden folder
        return
    seen.add((real, is_hidden))
    try:
        if real in real_path(top).parents:
            raise OSError(0, "it links to a folder above the audited one")
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        if not is_hidden:
            found.unread[str(folder)] = error.strerror or str(error)
        return
    for entry in entries:
        path = folder / entry.name
        if _may_be_folder(path) if entry.is_symlink() else entry.is_dir():
            yield from _walk(path, top, found, seen)
        elif _is_data(path):
            yield path


def _may_be_folder(link: Path) -> bool:
    """Whether a link leads to a folder. For a broken one, only the name can tell."""
    if os.path.exists(link):  # noqa: PTH110 - never raises
        return link.is_dir()
    is_media = link.suffix.lower() in MEDIA_SUFFIXES
    return not (is_media or _is_data(link) or link.suffix.lower() in mimetypes.types_map)


def _hidden(path: Path, top: Path) -> bool:
    return any(part.startswith(".") for part in path.relative_to(top).parts)


def _is_data(path: Path) -> bool:
    return path.suffix.lower() in DATA_SUFFIXES


def _has_rows(path: Path) -> bool:
    """Whether its name says that it is training data, such as train.JSONL or train.jsonl.zst."""
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    is_metadata = path.suffix == ".json"  # beside a target that reads no .json
    return plain.suffix.lower() in ROW_SUFFIXES and not is_metadata


def _is_saved_to_disk(file: Path) -> bool:
    is_split = file.name == "state.json" and file.with_name("dataset_info.json").exists()
    return is_split or file.name == "dataset_dict.json"


def _its_columns(file: Path) -> str:
    try:
        columns = survey(file, 1_000_000).columns
    except UsageError:
        return ""
    return f"; its columns are {', '.join(columns)}" if columns else ""
