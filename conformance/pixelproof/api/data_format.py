"""How a framework's users store their rows, and how it reads them: what an audit needs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pixelproof.api.audit_result import Effect
from pixelproof.api.job import RowInput
from pixelproof.api.observation import Failure, Returned
from pixelproof.api.scenario import Size

ROW = "_number_of_row"  # a column of ours, which identifies the rows that come back
ROW_SUFFIXES = (".parquet", ".pq", ".jsonl", ".jsonlines", ".ndjson", ".json", ".arrow")
COMPRESSED_SUFFIXES = (
    ".gz",
    ".gzip",
    ".zst",
    ".zstd",
    ".bz2",
    ".xz",
    ".lzma",
    ".lz4",
    ".br",
    ".snappy",
    ".zip",
    ".7z",
)
DATA_SUFFIXES = (*ROW_SUFFIXES, *COMPRESSED_SUFFIXES, ".csv", ".tsv", ".tar", ".tgz")
STAND_IN = "stand-in"  # as a processor's name
OVER_LIMIT = "the prompt is really over the limit"
MORE_ITEMS = "your dataset class makes more items than the file has rows"
Place = tuple[str | int, ...]  # the keys that lead to a value in a record, such as ("images", 0)


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """What the user said of the training job. Whatever is empty was not given."""

    prompt_column: str = ""
    image_column: str = ""
    video_column: str = ""
    processor: str = ""
    max_prompt_length: int | None = None
    overrides: tuple[str, ...] = ()  # `key=value`, as in the launch command
    config: str = ""  # a file of the same
    train_files: tuple[str, ...] = ()  # as the launch command names them
    validation_files: tuple[str, ...] = ()
    dataset_class: str = ""  # the user's own, which decides what the rows are
    secrets: tuple[str, ...] = ()  # `key=value`, from the whole configuration

    @property
    def has_launch_command(self) -> bool:
        return bool(self.overrides or self.config)


class Flaw(NamedTuple):
    """What is wrong with a record. It is a finding even if the framework keeps the row."""

    reason: str  # the same for every row with this flaw
    advice: str
    only_explains: bool = False  # if so, it is named only when the row is lost or damaged
    defect: str = ""  # the end of the id of a known defect, which is then named in its place


class StoredRow(NamedTuple):
    """What a record means. Each place has a path, a URL, bytes, or a dict with one of them."""

    images: Sequence[Place] = ()
    text: str = ""
    id: object = None  # the dataset's own, if it is not in a usual column
    videos: Sequence[Place] = ()  # each a file or a list of frames
    flaw: Flaw | None = None
    unchecked: str = ""  # why the row cannot be checked
    kind: str = ""  # rows of different kinds are tried in one batch; by default, image or text
    other_files: Sequence[Place] = ()  # that are not compared; a clean copy keeps their paths valid


class Staged(NamedTuple):
    """Copies of some of the user's rows. Those with a negative number only keep a schema whole."""

    files: list[str]
    records: Mapping[int, Any]  # by their number in the column `ROW`
    sizes: Mapping[int, list[Size]]  # of their images, for a stand-in inference server


class TracedRow(NamedTuple):
    """A row that came back or was dropped, with what else a reader knows of it."""

    returned: Returned
    tokens: int | None = None
    overlong: bool = False
    is_cut: bool = False  # an overlong row that is trained on in part, and does not crash the job
    output: str = ""  # what the framework printed about it, or does to an overlong row
    is_withheld: bool = False  # it is too malformed for anyone to give it to the framework
    image_tokens: int = 0  # of `tokens`, those that are the same with any tokenizer
    areas: Sequence[int] = ()  # of its images, in pixels, after the model's processor
    group_key: str = ""  # rows with one key and shape fare alike; without, none is rehearsed
    is_scored: bool = False  # whether the job's reward has given it a finite score
    reward_seconds: float = 0.0
    flaw: Flaw | None = None  # that only the job's settings show; `output` says what happens
    unchecked: str = ""  # why it may rightly arrive otherwise than its record says


class RemadeRow(NamedTuple):
    """What a user's own dataset class makes of a row of a file."""

    record: Any = None  # in the format's own layout
    trace: Callable[[], TracedRow] | None = None  # sends it on; None if the class leaves it out
    unchecked: str = ""  # why we cannot tell what the class makes of it


Remake = Callable[[int, Any], RemadeRow]  # is given a row's number, and its record in the file


class TokenBudget(NamedTuple):
    """The most tokens that a micro-batch takes."""

    setting: str
    tokens: int
    answer: int = 0  # the tokens of the longest answer, which are added to a row's


class RehearsalSample(NamedTuple):
    """The rows for a rehearsal: in numbered copies, or for a user's class in the whole files."""

    files: list[str]
    tokens: Mapping[int, int]  # as the reader counted them, by each row's number in the sample
    # Those numbers, by the column `ROW` of a copy, or by the place among all rows of the files.
    numbers: Mapping[int, int]
    is_validation: bool
    allow_remote: bool
    scratch: Path
    file_rows: Sequence[int] = ()  # of each file, if they are no copies


class Rehearsed(NamedTuple):
    """What the user's own job does with a row, or as a whole."""

    effect: Effect | None = None  # None if it takes the row as it is
    flaw: Flaw = Flaw("", "")
    actual: str = ""
    tokens: int = 0  # of the prompt that the model was sent
    failure: Failure | None = None


class Forecast(NamedTuple):
    """A known defect of the training step, and the training data with which this job meets it."""

    defect: str
    when: str  # over `image`, `video`, `text-only`, `equal-lengths` and `uneven-mini-batches`
    effect: Effect
    actual: str


@dataclass(frozen=True)
class Reader:
    """A framework's way through data files, under one job's settings.

    If `read` itself raises, the job would not start. An exception while its rows are iterated,
    or in a row's `error`, is a crash during training. Rows without ids are matched by position.
    """

    read: Callable[[Staged], Iterable[Returned | TracedRow]]
    _: KW_ONLY
    load: Callable[[list[str]], object] | None = None  # opens whole files, and decodes no image
    batch: Callable[[Staged], Iterable[Returned]] | None = None  # collates the rows as one batch
    # Runs the user's job on a sample. The key None is for the job as a whole.
    rehearse: Callable[[RehearsalSample], Mapping[int | None, Rehearsed]] | None = None
    # Takes the place of `read`, where a user's class makes the rows. It is given a whole file and
    # the count of its rows.
    remake: Callable[[str, int], Remake] | None = None
    settings: Mapping[str, str] = field(default_factory=dict)  # for the report
    notes: Sequence[str] = ()
    limit: int | None = None  # of a row's tokens
    default_limit: int | None = None  # the framework's own
    budget: TokenBudget | None = None
    stand_in: bool = False  # whether text is counted by the byte
    batch_size: int = 0  # the job does not start with fewer rows
    most_rows: int | None = None  # that the job takes from its training files
    needs_validation: bool = False  # whether it stops if its validation files leave no row
    refusal: Flaw | None = None  # why it can read no image at all
    forecasts: Sequence[Forecast] = ()


def _with_number(record: Any, number: int) -> Any:
    return {**record, ROW: number} if isinstance(record, dict) else record


@dataclass(frozen=True, kw_only=True, eq=False)
class DataFormat:
    """One layout of data files. Its surface's known defects and limits explain what is found."""

    surface: str
    columns: tuple[str, ...]  # a file has one of these, which contains the text
    record: Callable[[RowInput], dict[str, Any]]
    row: Callable[[Any, JobOptions], StoredRow]  # it may raise on a record of another shape
    connect: Callable[[JobOptions], Reader]  # imports the framework, in the worker
    containers: tuple[str, ...] = ()  # if not the surface's
    options: tuple[str, ...] = ()  # the fields of JobOptions that it uses
    other_surfaces: tuple[str, ...] = ()  # further ones on its path, for their known defects
    fits: Callable[[Any, JobOptions], bool] | None = None  # tells formats apart by a first record
    compose: Callable[[JobOptions], JobOptions] | None = None  # reads a launch command
    numbered: Callable[[Any, int], Any] = _with_number  # puts `ROW` where the framework keeps it
    joins_files: bool = False  # whether a job's files become one table, with one schema
    unique_ids: bool = False
    strips_references: bool = False  # whether white space around a path is ignored


def value_at(record: Any, place: Place) -> Any:
    for key in place:
        record = record[key]
    return record


def nested(value: Any) -> Iterator[Any]:
    yield value
    items = value.values() if isinstance(value, dict) else value
    for item in items if isinstance(value, dict | list | tuple) else ():
        yield from nested(item)
