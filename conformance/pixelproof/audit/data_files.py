"""Find the data files, and take a first look at each."""

import hashlib
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pixelproof.audit.chunks import READ_ERRORS, Chunk, lines
from pixelproof.audit.config import WorkerConfig, suffixes_of
from pixelproof.audit.parquet import open_parquet
from pixelproof.model.errors import UsageError
from pixelproof.targets import load_target

_DATA_SUFFIXES = (".parquet", ".jsonl", ".json", ".ndjson", ".arrow", ".csv", ".tsv", ".gz", ".tar")
_MOST_SHAPES = 8


@dataclass(frozen=True)
class Found:
    files: list[Path] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    doubtful: set[Path] = field(default_factory=set)  # a .json in a folder may only describe data


def find(paths: list[Path], name: str) -> Found:
    """List the files that the target reads, and the other data files beside them."""
    target, found = load_target(name), Found()
    suffixes = list(dict.fromkeys(s for each in target.formats for s in suffixes_of(target, each)))
    takes = f"{target.name} reads {', '.join(suffixes)}"
    for path in paths:
        if path.is_dir():
            _add_folder(found, path, suffixes, takes)
        elif not path.is_file():
            raise UsageError(f"{path}: no such file or folder")
        elif path.suffix not in suffixes:
            raise UsageError(f"{path}: is the wrong kind of file; {takes}{_its_columns(path)}")
        else:
            found.files.append(path)
    return replace(found, files=list({file.resolve(): file for file in found.files}.values()))


def find_files(paths: list[Path], target: str) -> list[Path]:
    return find(paths, target).files


def _add_folder(found: Found, folder: Path, suffixes: list[str], takes: str) -> None:
    inside = sorted(each for each in folder.rglob("*") if each.suffix.lower() in _DATA_SUFFIXES)
    saved = {each.parent for each in inside if _is_saved_to_disk(each)}
    cannot = f"a save_to_disk folder, which cannot be read ({takes}); export it with to_parquet"
    found.left_out.update({str(each): f"it is {cannot}" for each in sorted(saved)})
    files = []
    for path in (each for each in inside if each.parent not in saved and not each.is_dir()):
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            found.left_out[str(path)] = "it is hidden"
        elif path.suffix in suffixes:
            files.append(path)
        else:
            found.left_out[str(path)] = takes
    if not files:
        raise UsageError(
            f"{folder}: this is {cannot}" if saved else f"{folder}: holds no data file; {takes}"
        )
    found.files.extend(files)
    found.doubtful.update(each for each in files if each.suffix == ".json")


def _is_saved_to_disk(file: Path) -> bool:
    is_split = file.name == "state.json" and file.with_name("dataset_info.json").exists()
    return is_split or file.name == "dataset_dict.json"


def _its_columns(file: Path) -> str:
    try:
        columns = survey(file, 1_000_000).columns
    except UsageError:
        return ""
    return f"; its columns are {', '.join(columns)}" if columns else ""


@dataclass(frozen=True)
class Survey:
    file: Path
    rows: int
    columns: list[str]
    shapes: dict[Hashable, int]  # the first row with each set of keys and types
    _specimens: list[Chunk] = field(default_factory=list)

    def lacks(self, columns: Collection[str]) -> str:
        """Say that the file has none of these columns, or return nothing."""
        if not set(columns).isdisjoint(self.columns):
            return ""
        has = f"its columns are {', '.join(self.columns[:40])}"
        has = has if self.columns else "no line is a UTF-8 JSON object"
        return f"has no column {' or '.join(map(repr, columns))}; {has}"

    def specimens(self, config: WorkerConfig) -> list[Chunk]:
        """Return the first row of each shape. They are read once."""
        if not self._specimens:
            found = config.chunks(self.file, set(self.shapes.values()))
            for chunk in (each for each in found if not each.is_too_large):
                self._specimens.extend(chunk.take([at]) for at in range(len(chunk.numbers)))
        return self._specimens


def survey(file: Path, limit: int) -> Survey:
    try:
        found = _survey_parquet(file) if file.suffix == ".parquet" else _survey_lines(file, limit)
    except ImportError as error:
        raise UsageError(f"{file}: {error}; install pyarrow to read parquet") from None
    except READ_ERRORS as error:
        raise UsageError(f"{file}: cannot be read as {file.suffix[1:]}: {error}") from None
    if not found.rows:
        raise UsageError(f"{file}: holds no rows")
    return found


def _survey_parquet(file: Path) -> Survey:
    with file.open("rb") as stream:
        parquet = open_parquet(stream)
        schema = parquet.schema_arrow
        shape = str(schema.remove_metadata()), (schema.metadata or {}).get(b"huggingface")
        return Survey(file, parquet.metadata.num_rows, schema.names, {shape: 0})


def _survey_lines(file: Path, limit: int) -> Survey:
    count, columns, shapes = 0, dict[str, None](), dict[Hashable, int]()
    for line in lines(file, limit):
        count += 1
        try:
            record = line.parse()
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict) and len(shapes) < _MOST_SHAPES:
            shapes.setdefault(_shape_of(record), count - 1)
        if isinstance(record, dict) and len(columns) < 1000:
            columns |= dict.fromkeys(record)
    return Survey(file, count, list(columns), shapes)


def _shape_of(value: Any, depth: int = 8) -> Hashable:
    if depth and isinstance(value, dict):
        return frozenset((key, _shape_of(item, depth - 1)) for key, item in value.items())
    if depth and isinstance(value, list):
        return "list", frozenset(_shape_of(item, depth - 1) for item in value)
    return type(value).__name__


def checksum(file: Path) -> str:
    """Hash a file's size and both its ends, which tells it from another of its name."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        head = stream.read(1 << 16)
        stream.seek(max(size - (1 << 16), 0))
        return hashlib.sha256(b"%d" % size + head + stream.read()).hexdigest()[:16]
