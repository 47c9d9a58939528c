"""What a target declares: its real APIs, and what each of them claims."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, get_args

from packaging.specifiers import SpecifierSet

from pixelproof.api.conditions import parse_condition
from pixelproof.api.data_format import DataFormat
from pixelproof.api.errors import check_choice
from pixelproof.api.forms import FAMILIES
from pixelproof.api.job import Call
from pixelproof.api.kinds import LAWS, Kind, Law
from pixelproof.api.resize import Grid, Resize
from pixelproof.api.scenario import (
    CLIP_CONTROL,
    CONTAINERS,
    CONTROL,
    MAX_ROWS,
    OperationName,
    Scenario,
    Size,
)
from pixelproof.api.tensors import Needs
from pixelproof.api.trainer import Trainer
from pixelproof.api.video import Video

USUAL_CROWD = 64
PLATFORMS = ("linux", "darwin", "win32")
Layer = Literal["loader", "dataset", "batch", "model", "trainer"]
# With "any-role", images also stand in the system prompt and in earlier answers.
Chat = Literal["messages", "any-role", "inline", "tools", "agents"]
Overlong = Literal["", "drops", "cuts"]
# The sweep of forms is the part of the others that tries every way of storing a row.
Sweep = Literal[
    "names",
    "paths",
    "looks",
    "sizes",
    "huge",
    "batches",
    "layouts",
    "data-files",
    "forms",
    "frames",
]
ALL_SWEEPS: tuple[Sweep, ...] = get_args(Sweep)
RelativeTo = Literal["cwd", "data"]


class DeclaredProcessor(Protocol):
    """What the suite needs to know of a processor, outside the worker."""

    @property
    def resize(self) -> Resize: ...

    @property
    def default_system(self) -> str: ...

    def count_tokens(self, size: Size) -> int: ...

    def with_max_pixels(self, most: int) -> "DeclaredProcessor": ...


@dataclass(frozen=True)
class Limit:
    """Inputs with the traits `when` are not applicable, or else advisory.

    On advisory inputs, only the `kinds` of violation are excused, if any are given.
    `refusal` is a pattern for the exception with which the framework rejects them on purpose.
    Inputs that it may refuse are otherwise required.
    """

    when: str
    reason: str
    _: KW_ONLY
    advisory: bool = False
    kinds: tuple[Kind, ...] = ()
    refusal: str = ""
    versions: str = ""
    holds: Callable[[], bool] | None = None  # a feature check, when `versions` is not enough

    def __post_init__(self) -> None:
        parse_condition(self.when)
        SpecifierSet(self.versions)
        for kind in self.kinds:
            check_choice("a kind of a limit", kind, get_args(Kind))

    def excuses(self, kind: Kind) -> bool:
        return self.advisory and (not self.kinds or kind in self.kinds)

    @property
    def excludes(self) -> bool:
        """Whether the inputs are left out, rather than run and excused."""
        return not (self.advisory or self.refusal)


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """How hard we search a surface. Nothing here changes what it claims."""

    effort: float = 1.0  # scales the random search; 0 leaves only the control and the named cases
    crowd: int = USUAL_CROWD  # the most rows in a random scenario
    patience: float = 1.0  # scales the time-out
    laws: tuple[Law, ...] = LAWS  # those that get a random search
    without_sweeps: tuple[Sweep, ...] = ()  # those that another surface runs on the same code


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface(Search):
    """One real API. `connect` imports it in the worker, and returns the function that calls it."""

    name: str
    layer: Layer
    api: str
    connect: Callable[[], Call]
    uses: tuple[str, ...] = ()  # the libraries and classes on its path, as known defects name them

    # Where it exists
    versions: str = ""
    holds: Callable[[], bool] | None = None  # a feature check, when `versions` is not enough
    needs: tuple[str, ...] = ()  # requirements; without one it cannot run, which is an error
    only_beside: tuple[str, ...] = ()  # without one of these it does not apply, as with an engine
    platforms: tuple[str, ...] = ()  # if not all
    platform_reason: str = ""  # what keeps the framework from the other platforms
    reached_by: tuple[str, ...] = ()  # if it is a private helper: the surfaces that also run it

    # What it takes
    forms: tuple[str, ...]
    claim: str  # where the framework says that it takes these forms
    containers: tuple[str, ...] = ("memory",)
    relative_to: RelativeTo = "cwd"
    resize_options: bool = False
    further_columns: bool = False  # its data files may have columns that it has no use for
    chat: tuple[Chat, ...] = ()  # the kinds of conversation
    video: Video | None = None
    operations: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()

    # What it gives back
    resizes: Mapping[str, Grid] = field(default_factory=dict)
    processor: DeclaredProcessor | None = None  # whose tokens it reports; it resizes last
    model_needs: Needs = field(default_factory=Needs)
    overlong: Overlong = ""  # what it does to a row over `Job.limit`, if it takes one
    rollout: bool = False  # whether it reports what the inference server was sent
    shuffles: bool = False
    samples: int = 1  # how often it gives each row back, one after the other
    # The encoders, engines or rewards that each get every image, with the resize of each.
    receivers: Mapping[str, Resize] = field(default_factory=dict)
    trainer: Trainer | None = None  # what its jobs do with a row, if its layer is `trainer`

    @property
    def takes_images(self) -> bool:
        return not self.video or self.video.images

    @property
    def control(self) -> Scenario:
        """The plainest scenario: one image, or one clip where only clips are taken."""
        return CONTROL if self.takes_images else CLIP_CONTROL

    @property
    def processor_resize(self) -> Resize | None:
        return self.processor.resize if self.processor else None

    def __post_init__(self) -> None:
        check_choice(f"the layer of {self.name}", self.layer, get_args(Layer))
        check_choice(f"relative_to of {self.name}", self.relative_to, get_args(RelativeTo))
        for family in (*self.forms, *self.resizes):
            check_choice(f"a form of {self.name}", family, FAMILIES)
        for container in self.containers:
            check_choice(f"a container of {self.name}", container, CONTAINERS)
        for operation in self.operations:
            check_choice(f"an operation of {self.name}", operation, get_args(OperationName))
        for kind in self.chat:
            check_choice(f"a kind of chat of {self.name}", kind, get_args(Chat))
        for sweep in self.without_sweeps:
            check_choice(f"a sweep of {self.name}", sweep, ALL_SWEEPS)
        for law in self.laws:
            check_choice(f"a law of {self.name}", law, LAWS)
        for platform in self.platforms:
            check_choice(f"a platform of {self.name}", platform, PLATFORMS)
        check_choice(f"overlong of {self.name}", self.overlong, get_args(Overlong))
        SpecifierSet(self.versions)
        if not 8 <= self.crowd <= MAX_ROWS:
            raise ValueError(f"the crowd of {self.name} is {self.crowd}; choose 8 to {MAX_ROWS}")


def searched(surfaces: Iterable[Surface], table: Mapping[str, Search]) -> tuple[Surface, ...]:
    """Give each surface the search that the table has under its name, or else the usual one."""
    declared = {surface.name: surface for surface in surfaces}
    for name in table:
        check_choice("a searched surface", name, declared)
    return tuple(replace(declared[name], **vars(table.get(name, Search()))) for name in declared)


JOB_SEARCH = Search(effort=0.2, patience=4)  # of a trainer


class Successor(NamedTuple):
    """The surface that took the place of a retired one."""

    name: str
    clips_only: bool = False  # the retired surface made the same call, for rows with clips


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """A framework: the module that `import` must find, and its surfaces."""

    name: str
    module: str
    surfaces: tuple[Surface, ...]
    distribution: str = ""  # where its version is recorded, if not under `name`
    requires: tuple[str, ...] = ()  # further distributions that its image path needs
    cases: Path | None = None  # a folder of its own cases and known defects
    shared: bool = False  # a library that other frameworks depend on: run only when named
    formats: tuple[DataFormat, ...] = ()  # of its users' data files, for the audit
    # Those that its main branch has passed through. With any, a checkout's surfaces are tried,
    # whatever `versions` says of its number.
    releases: tuple[str, ...] = ()
    retired: Mapping[str, Successor] = field(default_factory=dict)  # by the old surface's name
    # Runs in the worker. It names the parts of this code that take images and have no surface.
    unchecked: Callable[[], Iterable[str]] = tuple

    def current_names(self, names: Iterable[str]) -> tuple[str, ...]:
        """Replace the names of retired surfaces, as a stored file may have them."""
        current = (self.retired[name].name if name in self.retired else name for name in names)
        return tuple(dict.fromkeys(current))
